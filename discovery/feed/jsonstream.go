package feed

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
)

// eachMember calls read for each member of the JSON object in text, with its key in lower case. read must consume the
// member's value. eachMember stops where the JSON is broken, and reports whether it reached the object's end.
func eachMember(text []byte, read func(key string, dec *json.Decoder) error) (isWhole bool) {
	dec := json.NewDecoder(bytes.NewReader(text))
	if _, err := dec.Token(); err != nil { // the opening brace
		return false
	}
	for dec.More() {
		token, err := dec.Token()
		if err != nil {
			return false
		}
		key, _ := token.(string)
		if err := read(strings.ToLower(key), dec); isFatal(err) {
			return false
		}
	}
	_, err := dec.Token() // the closing brace
	return err == nil
}

// eachValue calls read for each value of the array that comes next in dec. read must consume the value. A scalar in
// place of the array counts as an empty array.
func eachValue(dec *json.Decoder, read func(*json.Decoder) error) error {
	first, err := dec.Token()
	if first == json.Delim('{') {
		return errors.New("an object in place of an array")
	}
	if first != json.Delim('[') {
		return err
	}
	for dec.More() {
		if err := read(dec); isFatal(err) {
			return err
		}
	}
	_, err = dec.Token() // the closing bracket
	return err
}

// isFatal reports whether err stops the reading. A value of the wrong type does not, because the decoder has consumed it
// and can go on.
func isFatal(err error) bool {
	if err == nil {
		return false
	}
	_, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	return !isWrongType
}

// skipValue consumes the next value in dec.
func skipValue(dec *json.Decoder) error { return dec.Decode(&ignoredValue{}) }

// An ignoredValue accepts any JSON value and keeps nothing of it.
type ignoredValue struct{}

func (*ignoredValue) UnmarshalJSON([]byte) error { return nil }
