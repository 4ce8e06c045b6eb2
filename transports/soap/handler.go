package soap

import (
	_ "embed"
	"encoding/xml"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"rsscloud/cloud"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmltree"
	"rsscloud/transports/rsscloud"
)

//go:embed rsscloud.wsdl
var wsdl string

//go:embed subscriber.wsdl
var subscriberWSDL string

// A Handler serves SOAP calls and their WSDL.
type Handler struct {
	service *rsscloud.Service
	wsdl    string
}

// NewHandler returns a Handler that calls service, for the cloud at publicURL.
func NewHandler(service *rsscloud.Service, publicURL string) *Handler {
	return &Handler{service: service, wsdl: strings.ReplaceAll(wsdl, "{publicURL}", xmltree.Escape(publicURL))}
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

// Serve answers rssCloud's calls. The method is known by its local name alone; SOAPAction is not needed.
func (h *Handler) Serve(w http.ResponseWriter, in inbound.Call) error {
	call, err := DecodeCall(in.Body)
	if err != nil {
		return err
	}
	var result rsscloud.Result
	switch method(call) {
	case "pleasenotify", "rsspleasenotify":
		result, err = h.service.PleaseNotify(in, request(call))
	case "ping":
		result, err = h.service.Ping(in, call.Strings("url", 1)...)
	case "hello":
	default:
		err = rsscloud.Undefined(call.Method.Local)
	}
	if err != nil {
		return err
	}
	if result.Err != nil {
		Refuse(w, in.Request, result.Err)
		return nil
	}
	// Frontier takes the first element for the value.
	args := []Arg{boolean("Result", true)}
	if result.Message != "" {
		args = append(args, text("msg", result.Message))
	}
	for _, feed := range result.Feeds {
		args = append(args, Arg{Name: "feed", Parts: []Arg{text("url", feed.URL), boolean("success", feed.Success), text("msg", feed.Message)}})
	}
	respond(w, call, args...)
	return nil
}

// ServeWeblogs answers weblogs.com's ping.
func (h *Handler) ServeWeblogs(w http.ResponseWriter, in inbound.Call) error {
	call, err := DecodeCall(in.Body)
	if err != nil {
		return err
	}
	feeds := []string{call.String("changesurl", 3)}
	switch method(call) {
	case "ping":
	case "extendedping":
		feeds = []string{call.String("rssurl", 4), feeds[0]}
	default:
		return rsscloud.Undefined(call.Method.Local)
	}
	weblog := cloud.Weblog{Name: call.String("weblogname", 1), Site: call.String("weblogurl", 2)}
	if weblog.Site == "" {
		return rsscloud.Missing("weblogurl")
	}
	result, err := h.service.PingWeblog(in, weblog, feeds...)
	switch {
	case err != nil:
		return err
	case inbound.StatusOr(http.StatusOK, result.Err) != http.StatusOK:
		Refuse(w, in.Request, result.Err)
	default:
		respond(w, call, Arg{Name: "Result", Parts: []Arg{boolean("flerror", result.Err != nil), text("message", result.Message)}})
	}
	return nil
}

// Refuse answers with a fault, whose usual status is 500 (SOAP 1.1, section 6.2).
func Refuse(w http.ResponseWriter, _ *http.Request, err error) {
	e, code := cloud.AsError(err), "Client"
	if fault, ok := errors.AsType[*rsscloud.Fault](err); ok {
		code = fault.Code
	} else if e.Code == cloud.Busy || e.Code == cloud.Internal {
		code = "Server"
	}
	inbound.ReplyError(w, err, inbound.StatusOr(http.StatusInternalServerError, err), inbound.XML, EncodeFault(code, e.Message))
}

// method drops what comes before a dot: Radio calls whatever a feed's registerProcedure says.
func method(call Call) string {
	name := call.Method.Local
	return strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])
}

func request(call Call) rsscloud.Request {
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

// respond answers in the caller's own namespace, under the name that Frontier and the WSDL both expect.
func respond(w http.ResponseWriter, call Call, args ...Arg) {
	name := xml.Name{Space: call.Method.Space, Local: call.Method.Local + "Response"}
	inbound.Reply(w, http.StatusOK, inbound.XML, string(Encode(name, args...)))
}

func text(name, value string) Arg { return Arg{Name: name, Type: "string", Value: value} }

func boolean(name string, value bool) Arg {
	return Arg{Name: name, Type: "boolean", Value: strconv.FormatBool(value)}
}
