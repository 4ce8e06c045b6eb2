package entry

import (
	"crypto/sha256"
	"fmt"
	"mime"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxList bounds the authors, categories and enclosures of one entry.
const maxList = 100

// maxURL bounds a URL, since every relative link repeats its base.
const maxURL = 8 << 10

var (
	languageTag = regexp.MustCompile(`^[A-Za-z]{1,8}(-[A-Za-z0-9]{1,8})*$`) // RFC 3066 section 2.1
	nameInNote  = regexp.MustCompile(`^(\S+@\S+)\s*\((.*)\)$`)              // RSS 2.0's "ann@example.com (Ann)"
)

// add appends a value that is neither empty nor a repeat.
func add[T comparable](list []T, value T) []T {
	var zero T
	if value == zero || len(list) == maxList || slices.Contains(list, value) {
		return list
	}
	return append(list, value)
}

// first keeps the first value that is not empty.
func first[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

// A base is what references are resolved against.
type base struct{ url *url.URL }

func baseOf(feedURL string) base { return base{&url.URL{}}.under(feedURL) }

// under returns the base that ref sets within b. One that is unusable changes nothing.
func (b base) under(ref string) base {
	if u := b.parse(ref); u != nil {
		return base{u}
	}
	return b
}

// resolve returns ref as an absolute URL, or "".
func (b base) resolve(ref string) string {
	if u := b.parse(ref); u != nil {
		return u.String()
	}
	return ""
}

// parse refuses the schemes that run code in a reader that shows the link.
func (b base) parse(ref string) *url.URL {
	if ref = strings.TrimSpace(ref); ref == "" || len(ref) > maxURL {
		return nil
	}
	u, err := b.url.Parse(escapeURL(ref))
	if err != nil || !u.IsAbs() || u.Scheme == "javascript" || u.Scheme == "vbscript" || u.Scheme == "data" {
		return nil
	}
	return u
}

func (b base) String() string { return b.url.String() }

// escapeURL escapes what browsers forgive in a link, and RFC 3987 does not.
func escapeURL(ref string) string {
	var out []byte
	copied := 0
	for i, c := range ref {
		size := len(string(c))
		if c > ' ' && (c < 0x7F || c >= 0xA0 && c < 0xFFF0 || c > 0xFFFF) && !strings.ContainsRune("<>\"{}|\\^`", c) &&
			(c != '%' || len(ref) > i+2 && isHex(ref[i+1]) && isHex(ref[i+2])) {
			continue
		}
		if !strings.HasPrefix(ref[i:], string(c)) { // a byte that is no UTF-8
			size = 1
		}
		out = append(out, ref[copied:i]...)
		copied = i + size
		if c != '\n' && c != '\r' && c != '\t' { // a link that an editor wrapped
			for _, b := range []byte(ref[i:copied]) {
				out = fmt.Appendf(out, "%%%02X", b)
			}
		}
	}
	if copied == 0 {
		return ref
	}
	return string(out) + ref[copied:]
}

func isHex(c byte) bool { return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'f' }

// asIRI returns id if Atom can take it as it stands (RFC 4287 section 4.2.6), and otherwise "".
func asIRI(id string) string {
	if u, err := url.Parse(id); err != nil || !u.IsAbs() || escapeURL(id) != id {
		return ""
	}
	return id
}

// madeUpID returns a name-based UUID (RFC 9562, appendix B.2).
func madeUpID(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	sum[6], sum[8] = sum[6]&0x0F|0x80, sum[8]&0x3F|0x80
	return fmt.Sprintf("urn:uuid:%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

// language returns a tag such as "en-us" in lower case, or "".
func language(tag string) string {
	if tag = strings.ReplaceAll(strings.TrimSpace(tag), "_", "-"); len(tag) > 35 || !languageTag.MatchString(tag) {
		return ""
	}
	return strings.ToLower(tag)
}

func (b base) addEnclosure(list []Enclosure, ref, mediaType, length string) []Enclosure {
	e := Enclosure{URL: b.resolve(ref)}
	if e.URL == "" || slices.ContainsFunc(list, func(other Enclosure) bool { return other.URL == e.URL }) {
		return list
	}
	if media, _, _ := mime.ParseMediaType(mediaType); strings.Contains(media, "/") {
		e.Type = media
	}
	if n, err := strconv.ParseInt(strings.TrimSuffix(strings.ReplaceAll(length, ",", ""), ".0"), 10, 64); err == nil {
		e.Length = max(n, 0)
	}
	return add(list, e)
}

// personOf reads a name, an address, or both in either of the usual orders.
func personOf(text string) Person {
	if text = looseText(text); !strings.Contains(text, "@") {
		return Person{Name: text}
	}
	if m := nameInNote.FindStringSubmatch(text); m != nil {
		return named(Person{Name: strings.TrimSpace(m[2]), Email: email(m[1])})
	}
	if address, err := mail.ParseAddress(text); err == nil && email(address.Address) != "" {
		return named(Person{Name: address.Name, Email: address.Address})
	}
	return Person{Name: text}
}

// named gives a person the name that Atom requires.
func named(p Person) Person {
	first(&p.Name, p.Email)
	first(&p.Name, p.URL)
	return p
}

func email(text string) string {
	text = strings.TrimPrefix(text, "mailto:")
	if address, err := mail.ParseAddress(text); err != nil || address.Address != text {
		return ""
	}
	return text
}

// pointOf reads GeoRSS's list of latitudes and longitudes.
func pointOf(text string) *Point {
	fields := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if len(fields) == 3 { // with an altitude
		fields = fields[:2]
	}
	if len(fields) == 0 || len(fields)%2 != 0 {
		return nil
	}
	limit := [2]float64{90, 180}
	low, high := limit, [2]float64{-90, -180}
	for i, field := range fields {
		axis := i % 2
		v, err := strconv.ParseFloat(field, 64)
		if inRange := v >= -limit[axis] && v <= limit[axis]; err != nil || !inRange {
			return nil
		}
		low[axis], high[axis] = min(low[axis], v), max(high[axis], v)
	}
	return &Point{Lat: (low[0] + high[0]) / 2, Lon: (low[1] + high[1]) / 2}
}
