// Package soap speaks rssCloud and weblogUpdates over SOAP 1.1.
package soap

import (
	_ "embed"
	"errors"
	"net/http"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/rpc"
	"rsscloud/transports/internal/soapwire"
	"rsscloud/transports/internal/xmltree"
	"rsscloud/transports/rsscloud"
)

//go:embed rsscloud.wsdl
var cloudWSDL string

//go:embed subscriber.wsdl
var subscriberWSDL string

// A Handler serves SOAP calls and their WSDL.
type Handler struct {
	service *rsscloud.Service
	wsdl    string
}

// NewHandler returns a Handler that calls service, for the cloud at publicURL.
func NewHandler(service *rsscloud.Service, publicURL string) *Handler {
	return &Handler{service: service, wsdl: strings.ReplaceAll(cloudWSDL, "{publicURL}", xmltree.Escape(publicURL))}
}

// WSDL describes the cloud or, with ?wsdl=subscriber, what a subscriber serves.
func (h *Handler) WSDL(w http.ResponseWriter, call inbound.Call) error {
	description := h.wsdl
	if strings.EqualFold(call.Request.URL.RawQuery, "wsdl=subscriber") {
		description = subscriberWSDL
	}
	inbound.Reply(w, http.StatusOK, inbound.XML, description)
	return nil
}

// Serve answers rssCloud's calls. It knows a method by its local name alone, and does not need SOAPAction.
func (h *Handler) Serve(w http.ResponseWriter, in inbound.Call) error {
	call, err := soapwire.DecodeCall(in.Body, in.ContentType())
	if err != nil {
		return err
	}
	result, err := h.dispatch(in, call)
	if err != nil {
		return err
	}
	if result.Err != nil {
		Refuse(w, in.Request, result.Err)
		return nil
	}
	respond(w, call, successArgs(result)...)
	return nil
}

func (h *Handler) dispatch(in inbound.Call, call soapwire.Call) (rsscloud.Result, error) {
	switch methodName(call) {
	case "pleasenotify", "rsspleasenotify":
		return h.service.PleaseNotify(in, readRequest(call))
	case "ping":
		return h.service.Ping(in, call.Strings("url", 1)...)
	case "hello":
		return rsscloud.Result{}, nil
	default:
		return rsscloud.Result{}, rsscloud.Undefined(call.Method.Local)
	}
}

// successArgs puts Result first, because Frontier takes the first element for the call's value.
func successArgs(result rsscloud.Result) []soapwire.Arg {
	args := []soapwire.Arg{soapwire.Bool("Result", true)}
	if result.Message != "" {
		args = append(args, soapwire.String("msg", result.Message))
	}
	for _, feed := range result.Feeds {
		args = append(args, soapwire.Arg{Name: "feed", Parts: []soapwire.Arg{
			soapwire.String("url", feed.URL),
			soapwire.Bool("success", feed.Success),
			soapwire.String("msg", feed.Message),
		}})
	}
	return args
}

// ServeWeblogs answers weblogs.com's ping.
func (h *Handler) ServeWeblogs(w http.ResponseWriter, in inbound.Call) error {
	call, err := soapwire.DecodeCall(in.Body, in.ContentType())
	if err != nil {
		return err
	}
	var feeds []string
	switch methodName(call) {
	case "ping":
		feeds = []string{call.String("changesurl", 3)}
	case "extendedping":
		feeds = []string{call.String("rssurl", 4), call.String("changesurl", 3)}
	default:
		return rsscloud.Undefined(call.Method.Local)
	}
	weblog := cloud.Weblog{Name: call.String("weblogname", 1), Site: call.String("weblogurl", 2)}
	if weblog.Site == "" {
		return rsscloud.Missing("weblogurl")
	}
	result, err := h.service.PingWeblog(in, weblog, feeds...)
	if err != nil {
		return err
	}
	if inbound.StatusOr(http.StatusOK, result.Err) != http.StatusOK {
		Refuse(w, in.Request, result.Err)
		return nil
	}
	respond(w, call, soapwire.Arg{Name: "Result", Parts: []soapwire.Arg{
		soapwire.Bool("flerror", result.Err != nil),
		soapwire.String("message", result.Message),
	}})
	return nil
}

// Refuse answers with a fault, whose usual status is 500 (SOAP 1.1, section 6.2).
func Refuse(w http.ResponseWriter, _ *http.Request, err error) {
	status := inbound.StatusOr(http.StatusInternalServerError, err)
	body := soapwire.EncodeFault(faultCode(err), cloud.AsError(err).Message)
	inbound.ReplyError(w, err, status, inbound.XML, body)
}

func faultCode(err error) string {
	if fault, ok := errors.AsType[*rpc.Fault](err); ok {
		return fault.Code
	}
	switch cloud.AsError(err).Code {
	case cloud.Busy, cloud.Internal:
		return "Server"
	default:
		return "Client"
	}
}

// methodName returns the method's name in lower case. It drops any prefix that ends in a dot, because Radio calls
// whatever a feed's registerProcedure says.
func methodName(call soapwire.Call) string {
	name := call.Method.Local
	return strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])
}

func readRequest(call soapwire.Call) rsscloud.Request {
	return rsscloud.Request{
		Procedure: call.String("notifyProcedure", 1),
		Port:      call.String("port", 2),
		Path:      call.String("path", 3),
		Protocol:  call.String("protocol", 4),
		URLs:      append(call.Strings("urlList", 5), call.Strings("url", 0)...),
		Domain:    call.String("domain", 6),
		NoPath:    call.Strings("path", 3) == nil,
	}
}

func respond(w http.ResponseWriter, call soapwire.Call, args ...soapwire.Arg) {
	inbound.Reply(w, http.StatusOK, inbound.XML, soapwire.EncodeResponse(call, args...))
}
