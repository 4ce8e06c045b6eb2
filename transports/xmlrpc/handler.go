// Package xmlrpc speaks rssCloud and weblogUpdates over XML-RPC.
package xmlrpc

import (
	"html"
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmlrpcwire"
	"rsscloud/transports/rsscloud"
)

// A Handler serves XML-RPC calls.
type Handler struct{ service *rsscloud.Service }

// NewHandler returns a Handler that calls service.
func NewHandler(service *rsscloud.Service) *Handler { return &Handler{service: service} }

// Serve answers a call to any of the cloud's methods, whose names may be in any letter case.
func (h *Handler) Serve(w http.ResponseWriter, in inbound.Call) error {
	call, err := xmlrpcwire.DecodeCall(in.Body, in.ContentType())
	if err != nil {
		return err
	}
	method := strings.ToLower(call.Method)
	if strings.HasSuffix(method, ".rsspleasenotify") { // Radio puts its own prefix before this name.
		method = "rsspleasenotify"
	}
	var result rsscloud.Result
	switch method {
	case "rsscloud.pleasenotify", "rsspleasenotify":
		result, err = h.pleaseNotify(in, call)
	case "rsscloud.ping":
		result, err = h.ping(in, call)
	case "rsscloud.hello": // This method only returns true.
	case "rsscloud.saverss":
		return h.saveRss(w, in, call)
	case "weblogupdates.ping":
		// The third argument may be the feed. The fourth is a category.
		return h.pingWeblog(w, in, call, call.Param(2).String())
	case "weblogupdates.extendedping":
		// The third argument is the page to check and the fourth is the feed, but WordPress sends only three, with
		// the feed as the third.
		return h.pingWeblog(w, in, call, call.Param(3).String(), call.Param(2).String())
	default:
		return rsscloud.Undefined(call.Method)
	}
	if err != nil {
		return err
	}
	if result.Err != nil {
		Refuse(w, in.Request, result.Err)
		return nil
	}
	inbound.Reply(w, http.StatusOK, inbound.XML, xmlrpcwire.True)
	return nil
}

// Refuse answers with a fault.
func Refuse(w http.ResponseWriter, _ *http.Request, err error) {
	status := inbound.StatusOr(http.StatusOK, err)
	body := xmlrpcwire.EncodeFault(cloud.AsError(err).Message)
	inbound.ReplyError(w, err, status, inbound.XML, body)
}

func (h *Handler) pleaseNotify(in inbound.Call, call xmlrpcwire.Call) (rsscloud.Result, error) {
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

func (h *Handler) ping(in inbound.Call, call xmlrpcwire.Call) (rsscloud.Result, error) {
	if err := rsscloud.CheckCount("ping", len(call.Params), 1, 1); err != nil {
		return rsscloud.Result{}, err
	}
	return h.service.Ping(in, call.Param(0).Strings()...)
}

func (h *Handler) pingWeblog(w http.ResponseWriter, in inbound.Call, call xmlrpcwire.Call, feeds ...string) error {
	if err := rsscloud.CheckCount(call.Method, len(call.Params), 2, 5); err != nil {
		return err
	}
	weblog := cloud.Weblog{Name: call.Param(0).String(), Site: call.Param(1).String()}
	if strings.Contains(in.Request.UserAgent(), " -- WordPress/") {
		// WordPress's update services send the name as it is stored, which is in HTML.
		weblog.Name = html.UnescapeString(weblog.Name)
	}
	result, err := h.service.PingWeblog(in, weblog, feeds...)
	if err != nil {
		return err
	}
	if inbound.StatusOr(http.StatusOK, result.Err) != http.StatusOK {
		// This ping is worth repeating. WordPress never reads flerror, but it pings again after a fault.
		Refuse(w, in.Request, result.Err)
		return nil
	}
	inbound.Reply(w, http.StatusOK, inbound.XML, xmlrpcwire.EncodeWeblogResult(result.Err != nil, result.Message))
	return nil
}
