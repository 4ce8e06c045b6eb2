package web

import (
	"net/http"

	"rsscloud/transports/internal/inbound"
)

func (h *Handler) serveHealth(w http.ResponseWriter, call inbound.Call) error {
	w.Header().Set("Cache-Control", "no-store")
	if err := h.core.Admin.Healthy(call.Request.Context()); err != nil {
		// The core has already logged the error once. Returning it would log it again for every caller.
		inbound.RefuseText(w, call.Request, err)
		return nil
	}
	inbound.Reply(w, http.StatusOK, inbound.Text, "ok\n")
	return nil
}
