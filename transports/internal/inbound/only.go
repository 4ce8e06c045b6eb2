package inbound

import (
	"strings"

	"rsscloud/cloud"
)

// OnlyNew reads the parameter with which an entry reader asks to be sent no edits.
func OnlyNew(form Form) (bool, error) {
	only := form.Get("only")
	if only != "" && !strings.EqualFold(only, "new") {
		return false, cloud.Errorf(cloud.Invalid, "only must be new, or be left out, and it is %q", Clip(only))
	}
	return only != "", nil
}
