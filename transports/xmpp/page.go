package xmpp

import (
	"strconv"
	"strings"

	"rsscloud/transports/internal/xmltree"
)

// maxPage is the most items or subscriptions in one answer.
const maxPage = 500

// A page is the part of a list that is asked for (XEP-0059). Pages go forward only.
type page struct {
	Max   string `xml:"max"`
	After string `xml:"after"`
	// An empty <before> asks for the last page, by which clients mean the newest items. Here the newest items are on
	// the first page, so an empty <before> is treated like none.
	Before string `xml:"before"`
	Index  string `xml:"index"`
}

// readCount reads the count called name. It returns maxPage if the count is missing or larger.
func readCount(name, text string) (int, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return maxPage, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, badRequest(name+" must be a number", "")
	}
	return min(n, maxPage), nil
}

// fillPage returns the markup of as many of a list's elements as fit in the answer, up to pageSize. It also returns
// the <set> that says where the next page starts, unless the whole list fits and the request asked for no page.
func (r request) fillPage(length, pageSize int, at func(i int) (id, markup string)) (list, set string) {
	var filled strings.Builder
	var first, last string
	n := 0
	for n < min(length, pageSize) {
		id, markup := at(n)
		id = xmltree.Escape(id)
		if n == 0 {
			first = id
		} else if filled.Len()+len(markup)+len(first)+len(id) > r.room {
			break
		}
		last = id
		filled.WriteString(markup)
		n++
	}
	if n == length && r.Page == (page{}) {
		return filled.String(), ""
	}
	var bounds string
	if n > 0 {
		bounds = element("first", first) + element("last", last)
	}
	return filled.String(), element("set", bounds, "xmlns", nsPages)
}
