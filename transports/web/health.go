package web

import (
	"net/http"

	"rsscloud/transports/internal/inbound"
)

func (h *Handler) serveHealth(w http.ResponseWriter, call inbound.Call) error {
	w.Header().Set("Cache-Control", "no-store")
	if err := h.core.Admin.Healthy(call.Request.Context()); err != nil {
		inbound.RefuseText(w, call.Request, err) // the core has logged it, once for all who ask
	} else {
		inbound.Reply(w, http.StatusOK, inbound.Text, "ok\n")
	}
	return nil
}
