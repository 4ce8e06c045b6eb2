package inbound

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"strings"

	"golang.org/x/net/html/charset"

	"rsscloud/cloud"
)

const maxFields = 10_000

// A Field is one parameter of a form.
type Field struct{ Name, Value string }

// A Form is a call's parameters, in the order in which they were sent.
type Form []Field

// Form returns the parameters in the call's body, then those in its query. A body that is not multipart is read as
// URL-encoded whatever its Content-Type says, since scripts often send none or the wrong one.
func (c Call) Form() (Form, error) {
	var form Form
	if err := form.addBody(c.Body, c.ContentType()); err != nil {
		return nil, unreadableForm(err)
	}
	if err := form.addEncoded(c.Request.URL.RawQuery); err != nil {
		return nil, unreadableForm(err)
	}
	return form, nil
}

func unreadableForm(cause error) error {
	return cloud.Errorf(cloud.Invalid, "the form can't be read: %s", Clip(cause.Error()))
}

// Lookup returns the first value of a parameter, whose name may be in any letter case.
func (f Form) Lookup(name string) (value string, ok bool) {
	for _, field := range f {
		if strings.EqualFold(field.Name, name) {
			return field.Value, true
		}
	}
	return "", false
}

// Get returns the first value of a parameter without the white space around it, or "".
func (f Form) Get(name string) string {
	value, _ := f.Lookup(name)
	return strings.TrimSpace(value)
}

func (f *Form) addBody(body []byte, contentType string) error {
	var mediaType string
	var parameters map[string]string
	if strings.Contains(contentType, ";") {
		mediaType, parameters, _ = mime.ParseMediaType(contentType)
	}
	if mediaType == "multipart/form-data" {
		return f.addParts(multipart.NewReader(bytes.NewReader(body), parameters["boundary"]))
	}
	// A body sent from a file may start with a byte order mark and end with a line break.
	if err := f.addEncoded(strings.Trim(string(body), "\uFEFF\r\n")); err != nil {
		return err
	}
	if encoding, name := charset.Lookup(parameters["charset"]); encoding != nil && name != "utf-8" {
		for i, field := range *f {
			(*f)[i].Value, _ = encoding.NewDecoder().String(field.Value) // Decoders replace bad bytes, and never fail.
		}
	}
	return nil
}

// addEncoded differs from url.ParseQuery in keeping the order, and in allowing a bare semicolon inside a value.
func (f *Form) addEncoded(encoded string) error {
	for pair := range strings.SplitSeq(encoded, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(rawName)
		if err != nil {
			return errors.New("a parameter's name has a % that starts no escape")
		}
		value, err := url.QueryUnescape(rawValue)
		if err != nil {
			return fmt.Errorf("%q has a %% that starts no escape; write it as %%25", name)
		}
		if err := f.add(name, value); err != nil {
			return err
		}
	}
	return nil
}

// errBadMultipart replaces the multipart reader's errors, which quote lines of the body that may hold a secret.
var errBadMultipart = errors.New("the multipart body is malformed or cut short")

func (f *Form) addParts(parts *multipart.Reader) error {
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means that the body was cut short
			return nil
		}
		if err != nil {
			return errBadMultipart
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return errBadMultipart
		}
		if err := f.add(part.FormName(), string(value)); err != nil {
			return err
		}
	}
}

func (f *Form) add(name, value string) error {
	if len(*f) == maxFields {
		return fmt.Errorf("it has more than %d parameters", maxFields)
	}
	*f = append(*f, Field{Name: strings.TrimSpace(name), Value: value})
	return nil
}
