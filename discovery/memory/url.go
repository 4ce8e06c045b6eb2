package memory

import "strings"

// urlParts are the parts of a URL that say what it points to.
type urlParts struct {
	host  string
	path  string
	query string // with the fragment
}

// splitURL cuts a URL into its parts, and leaves out its scheme and the parameters that only follow the reader about.
// Those differ from one fetch to the next.
func splitURL(url string) urlParts {
	if _, afterScheme, ok := strings.Cut(url, "://"); ok {
		url = afterScheme
	}
	var u urlParts
	url, fragment, _ := strings.Cut(url, "#")
	url, query, _ := strings.Cut(url, "?")
	u.host, u.path, _ = strings.Cut(url, "/")
	if path, parameters, ok := strings.Cut(u.path, ";"); ok {
		u.path = path + withoutTracking(parameters, ";")
	}
	u.query = withoutTracking(query, "&") + withoutTracking(fragment, "#")
	return u
}

// withoutTracking returns the parameters that are not for tracking, each after a separator.
func withoutTracking(parameters, separator string) string {
	var kept strings.Builder
	for parameter := range strings.SplitSeq(parameters, separator) {
		name, _, _ := strings.Cut(parameter, "=")
		if parameter != "" && !isTracking(strings.ToLower(name)) {
			kept.WriteString(separator)
			kept.WriteString(parameter)
		}
	}
	return kept.String()
}

// isTracking knows only the names that can have no other meaning. "sid", for one, is also the id of a story. A parameter
// that is not known here is found out when it changes in several entries at once.
func isTracking(name string) bool {
	switch name {
	case "jsessionid", "phpsessid", "cfid", "cftoken", "oscsid", "zenid", "fbclid", "gclid", "mc_cid", "mc_eid":
		return true
	}
	return strings.HasPrefix(name, "utm_") || strings.HasPrefix(name, "aspsessionid")
}
