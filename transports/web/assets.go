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

// assets describes the style sheet and the script that every page loads.
type assets struct {
	Version   string // changes whenever their content does, so that browsers may cache them indefinitely
	Integrity string // the script's Subresource Integrity hash
	policy    string // the Content-Security-Policy of every page
}

func readAssets() assets {
	// Both files are embedded, so reading them cannot fail.
	script, _ := files.ReadFile("static/console.js")
	style, _ := files.ReadFile("static/console.css")
	bothSum := sha256.Sum256(append(style, script...))
	scriptSum := sha256.Sum256(script)
	integrity := "sha256-" + base64.StdEncoding.EncodeToString(scriptSum[:])
	return assets{
		Version:   hex.EncodeToString(bothSum[:6]),
		Integrity: integrity,
		// The script is allowed by its hash and not as 'self', because /copy serves other people's content from this origin.
		policy: "default-src 'none'; script-src '" + integrity + "'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
			"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	}
}

// assetTypes maps a file's extension to its Content-Type.
var assetTypes = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

// Asset serves a style sheet, a script or an icon.
func (h *Handler) Asset(w http.ResponseWriter, call inbound.Call) error {
	name := path.Base(call.Request.URL.Path)
	body, err := files.ReadFile("static/" + name)
	if err != nil {
		return cloud.Errorf(cloud.NotFound, "the console has no such file")
	}
	if call.Request.URL.RawQuery == h.assets().Version {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	inbound.Reply(w, http.StatusOK, assetTypes[path.Ext(name)], string(body))
	return nil
}
