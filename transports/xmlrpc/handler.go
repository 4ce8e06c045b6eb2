package xmlrpc

import (
	"html"
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/rsscloud"
)

// A Handler serves XML-RPC calls.
type Handler struct{ service *rsscloud.Service }

// NewHandler returns a Handler that calls service.
func NewHandler(service *rsscloud.Service) *Handler { return &Handler{service: service} }

// Serve answers a call to any of the cloud's methods, whose names may be in any letter case.
func (h *Handler) Serve(w http.ResponseWriter, in inbound.Call) error {
	call, err := DecodeCall(in.Body)
	if err != nil {
		return err
	}
	var result rsscloud.Result
	switch method := strings.ToLower(call.Method); {
	case method == "rsscloud.pleasenotify", strings.HasSuffix("."+method, ".rsspleasenotify"):
		result, err = h.pleaseNotify(in, call)
	case method == "rsscloud.ping":
		result, err = h.ping(in, call)
	case method == "rsscloud.hello":
	case method == "rsscloud.saverss":
		return h.saveRss(w, in, call)
	case method == "weblogupdates.ping":
		// The fourth argument is a category.
		return h.pingWeblog(w, in, call, call.Param(2).String())
	case method == "weblogupdates.extendedping":
		// The third argument is the page to check and the fourth is the feed, but WordPress stops at a feed as the third.
		return h.pingWeblog(w, in, call, call.Param(3).String(), call.Param(2).String())
	default:
		err = rsscloud.Undefined(call.Method)
	}
	switch {
	case err != nil:
		return err
	case result.Err != nil:
		Refuse(w, in.Request, result.Err)
	default:
		inbound.Reply(w, http.StatusOK, inbound.XML, True)
	}
	return nil
}

// Refuse answers with a fault.
func Refuse(w http.ResponseWriter, _ *http.Request, err error) {
	inbound.ReplyError(w, err, inbound.StatusOr(http.StatusOK, err), inbound.XML, EncodeFault(cloud.AsError(err).Message))
}

func (h *Handler) pleaseNotify(in inbound.Call, call Call) (rsscloud.Result, error) {
	if err := rsscloud.CheckCount("pleaseNotify", len(call.Params), 5, 6); err != nil {
		return rsscloud.Result{}, err
	}
	return h.service.PleaseNotify(in, rsscloud.Request{
		Procedure: call.Param(0).String(),
		Port:      call.Param(1).String(),
		Path:      call.Param(2).String(),
		Protocol:  call.Param(3).String(),
		URLs:      call.Param(4).Strings(),
		Domain:    call.Param(5).String(),
	})
}

func (h *Handler) ping(in inbound.Call, call Call) (rsscloud.Result, error) {
	if err := rsscloud.CheckCount("ping", len(call.Params), 1, 1); err != nil {
		return rsscloud.Result{}, err
	}
	return h.service.Ping(in, call.Param(0).Strings()...)
}

func (h *Handler) pingWeblog(w http.ResponseWriter, in inbound.Call, call Call, feeds ...string) error {
	if err := rsscloud.CheckCount(call.Method, len(call.Params), 2, 5); err != nil {
		return err
	}
	weblog := cloud.Weblog{Name: call.Param(0).String(), Site: call.Param(1).String()}
	if strings.Contains(in.Request.UserAgent(), " -- WordPress/") {
		weblog.Name = html.UnescapeString(weblog.Name) // its update services send the name as stored, in HTML
	}
	result, err := h.service.PingWeblog(in, weblog, feeds...)
	switch {
	case err != nil:
		return err
	case inbound.StatusOr(http.StatusOK, result.Err) != http.StatusOK:
		// WordPress never reads flerror, but pings again after a fault.
		Refuse(w, in.Request, result.Err)
	default:
		inbound.Reply(w, http.StatusOK, inbound.XML, encodeWeblogResult(result))
	}
	return nil
}
