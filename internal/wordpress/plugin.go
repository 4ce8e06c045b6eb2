// Package wordpress holds the one-file WordPress plugin that connects a blog to a cloud.
package wordpress

import (
	_ "embed"
	"fmt"
	"strings"
)

// Filename is the plugin's name in a blog's wp-content/plugins.
const Filename = "rsscloud.php"

//go:embed rsscloud.php
var source string

// Plugin returns the plugin's source, set up for the cloud at publicURL.
// cloudPort is the port in the <cloud> tag; with 0 the plugin takes the URL's, or 80 if that is https.
func Plugin(publicURL string, cloudPort uint16) string {
	// Only these two bytes mean anything in a single-quoted PHP string.
	quoted := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(publicURL)
	return strings.NewReplacer(
		`define( 'RSSCLOUD_URL', '' )`, fmt.Sprintf(`define( 'RSSCLOUD_URL', '%s' )`, quoted),
		`define( 'RSSCLOUD_PORT', 0 )`, fmt.Sprintf(`define( 'RSSCLOUD_PORT', %d )`, cloudPort),
	).Replace(source)
}
