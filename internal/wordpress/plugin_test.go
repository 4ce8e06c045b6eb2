package wordpress_test

import (
	"strings"
	"testing"

	"rsscloud/internal/wordpress"
)

// What the plugin does inside WordPress is tested in test/interop.
func TestPluginIsFilledIn(t *testing.T) {
	for url, literal := range map[string]string{
		"https://cloud.example":                  `'https://cloud.example'`,
		`http://cloud.example/ann's\`:            `'http://cloud.example/ann\'s\\'`,
		"http://cloud.example/$x/?>":             `'http://cloud.example/$x/?>'`,
		"http://x/define( 'RSSCLOUD_PORT', 0 )/": `'http://x/define( \'RSSCLOUD_PORT\', 0 )/'`,
	} {
		plugin := wordpress.Plugin(url, 8080)
		for _, want := range []string{"define( 'RSSCLOUD_URL', " + literal + " );", "define( 'RSSCLOUD_PORT', 8080 );"} {
			if n := strings.Count(plugin, want); n != 1 {
				t.Errorf("the plugin for %s has %s %d times, want once", url, want, n)
			}
		}
	}
}
