package inbound

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"rsscloud/cloud"
)

const multipartBody = "--b\r\nContent-Disposition: form-data; name=\"url\"\r\n\r\nhttp://a/é;x\r\n--b--\r\n"

func formOf(contentType, query, body string) (Form, error) {
	r := &http.Request{URL: &url.URL{RawQuery: query}, Header: http.Header{"Content-Type": {contentType}}}
	return Call{Request: r, Body: []byte(body)}.Form()
}

func TestFormIsReadHoweverItIsSent(t *testing.T) {
	const encoded = "url=http%3A%2F%2Fa%2F%C3%A9%3Bx"
	for name, c := range map[string]struct{ contentType, query, body string }{
		"no type":      {"", "", encoded},
		"wrong type":   {"text/plain", "", encoded},
		"with charset": {FormType + "; charset=UTF-8", "", encoded},
		"Latin-1":      {FormType + "; charset=ISO-8859-1", "", "url=http://a/%E9;x"},
		"query":        {"", encoded, ""},
		"unescaped":    {FormType, "", "url=http://a/é;x"},
		"from a file":  {FormType, "", "\uFEFF" + encoded + "&\r\n"},
		"multipart":    {"multipart/form-data; boundary=b", "", multipartBody},
	} {
		form, err := formOf(c.contentType, c.query, c.body)
		diff := cmp.Diff(Form{{"url", "http://a/é;x"}}, form)
		if err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestBadFormsNameTheCause(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{"", "hub.secret=tulip%zz", `"hub.secret" has a %`},
		{"", strings.Repeat("a&", maxFields+1), "more than 10000"},
		{"multipart/form-data; boundary=b", "--b\r\ntulip\r\n\r\n", "multipart"},
		{"multipart/form-data; boundary=b", strings.TrimSuffix(multipartBody, "\r\n--b--\r\n"), "cut short"},
	} {
		_, err := formOf(c.contentType, "", c.body)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "tulip") {
			t.Errorf("%.30q: got %v, want %q and no value", c.body, err, c.want)
		}
	}
}

func FuzzForm(f *testing.F) {
	f.Add("", "a=1&b=%41+&a=2")
	f.Add("multipart/form-data; boundary=b", multipartBody)
	f.Add("text/plain; charset=koi8-r", "a=%ff")
	f.Fuzz(func(t *testing.T, contentType, body string) {
		form, err := formOf(contentType, "", body)
		if err != nil && cloud.AsError(err).Code != cloud.Invalid {
			t.Fatalf("got %v, want a refusal", err)
		}
		want, wantErr := url.ParseQuery(strings.Trim(body, "\uFEFF\r\n"))
		if contentType != "" || wantErr != nil {
			return
		}
		for name, values := range want {
			for _, value := range values {
				if !slices.Contains(form, Field{strings.TrimSpace(name), value}) {
					t.Errorf("net/url finds %q=%q, and we find %q, %v", name, value, form, err)
				}
			}
		}
	})
}

func TestStatusOr(t *testing.T) {
	for err, want := range map[error]int{
		nil:                                  200,
		&cloud.Error{Code: cloud.Invalid}:    200,
		&cloud.Error{Code: cloud.Unreadable}: 200,
		&cloud.Error{Code: cloud.Limited}:    200,
		&cloud.Error{Code: cloud.Busy}:       503,
		errors.New("disk"):                   500,
		Errorf(413, "big"):                   413,
		&cloud.Error{Code: cloud.Limited, RetryAfter: time.Second}: 429,
	} {
		if got := StatusOr(http.StatusOK, err); got != want {
			t.Errorf("%#v: got %d, want %d", err, got, want)
		}
	}
}

func TestPreferred(t *testing.T) {
	for header, want := range map[string]string{
		"":                                     "",
		"*/*":                                  "",
		"*/*, Application/JSON":                JSON,
		"application/json; charset=utf-8":      JSON,
		"application/json;q=0":                 "",
		"text/xml, application/json":           "text/xml",
		"text/xml;q=0.5, application/json;q=1": JSON,
	} {
		if got := Preferred([]string{header}, JSON, "text/xml"); got != want {
			t.Errorf("%q: got %q, want %q", header, got, want)
		}
	}
}

func BenchmarkForm(b *testing.B) {
	const body = "domain=reader.example&notifyProcedure=&path=%2Fnotify&port=8081&protocol=http-post&url1=http%3A%2F%2Fann.example%2Frss.xml"
	for b.Loop() {
		if _, err := formOf(FormType, "", body); err != nil {
			b.Fatal(err)
		}
	}
}
