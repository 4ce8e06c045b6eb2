package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"path"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
)

//go:embed templates static
var files embed.FS

// assets are the files that every page loads.
type assets struct {
	Version   string // changes with their content, so that browsers may keep them for good
	Integrity string // of the script
	policy    string
}

func readAssets() assets {
	script, _ := files.ReadFile("static/console.js") // both are embedded
	style, _ := files.ReadFile("static/console.css")
	scriptSum, sum := sha256.Sum256(script), sha256.Sum256(append(style, script...))
	a := assets{Version: hex.EncodeToString(sum[:6]), Integrity: "sha256-" + base64.StdEncoding.EncodeToString(scriptSum[:])}
	// The script is allowed by its hash and not as 'self', because /copy serves strangers' bytes from this origin.
	a.policy = "default-src 'none'; script-src '" + a.Integrity + "'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	return a
}

func (h *Handler) serveAsset(w http.ResponseWriter, call inbound.Call) error {
	name := path.Base(call.Request.URL.Path)
	body, err := files.ReadFile("static/" + name)
	if err != nil {
		return cloud.Errorf(cloud.NotFound, "the console has no such file")
	}
	if call.Request.URL.RawQuery == h.assets().Version {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	types := map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}
	inbound.Reply(w, http.StatusOK, types[path.Ext(name)], string(body))
	return nil
}
