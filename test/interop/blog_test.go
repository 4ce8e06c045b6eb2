//go:build interop

package interop

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kolo/xmlrpc"

	"rsscloud/internal/wordpress"
)

const (
	debianWordPress = "/usr/share/wordpress"
	blogName        = "Ann's notes & café"
	blogUser        = "ann"
	blogPassword    = "interop"
)

type blogConfig struct {
	plugin   string // its source; empty for WordPress as it comes
	pingList string // Settings, Writing, Update Services
	defines  string // more PHP for wp-config.php
	fpm      bool   // nginx and PHP-FPM in place of PHP's own server
}

// A blog is Debian's WordPress with a database server of its own. WP-Cron runs only when a test calls cron.
type blog struct {
	t    *testing.T
	dir  string
	url  string
	feed string
	api  *xmlrpc.Client
}

func startBlog(t *testing.T, config blogConfig) *blog {
	t.Helper()
	// Not t.TempDir, whose paths can be too long for a socket.
	dir, err := os.MkdirTemp("", "blog")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	account, err := user.Current()
	check(t, err)

	check(t, os.Mkdir(dir+"/db", 0o700))
	start(t, dir, "/usr/sbin/mariadbd", "--no-defaults", "--user="+account.Username, "--datadir="+dir+"/db",
		"--socket="+dir+"/db.sock", "--skip-networking", "--skip-grant-tables",
		"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0", "--innodb-file-per-table=0",
	).await("ready for connections")

	address := freeAddress(t)
	b := &blog{t: t, dir: dir, url: "http://" + address, feed: "http://" + address + "/feed/"}
	b.layOut(config)
	run(t, dir, "php", script(t, "wordpress/install.php"), blogName, blogUser, blogPassword, config.pingList)

	if config.fpm {
		b.serveWithFPM(address, account.Username)
	} else {
		// With one worker, the blog could not serve its feed while it pings.
		start(t, dir, "env", "PHP_CLI_SERVER_WORKERS=4", "php", "-q", "-S", address, "-t", "www")
	}
	awaitListener(t, "tcp", address)
	t.Cleanup(func() {
		log := b.errorLog()
		if strings.Contains(log, "/"+wordpress.Filename) {
			t.Error("PHP complained about the plugin")
		}
		if t.Failed() {
			t.Logf("PHP's error log:\n%s", log)
		}
	})

	b.api, err = xmlrpc.NewClient(b.url+"/xmlrpc.php", nil)
	check(t, err)
	t.Cleanup(func() { b.api.Close() })
	return b
}

// layOut links to Debian's folders, but copies the entry scripts, which look for wp-config.php beside themselves.
func (b *blog) layOut(config blogConfig) {
	t := b.t
	www := b.dir + "/www/"
	entries, _ := filepath.Glob(debianWordPress + "/*.php")
	if len(entries) == 0 {
		t.Fatalf("no WordPress in %s (.ci/install installs the peers)", debianWordPress)
	}
	check(t, os.MkdirAll(www+"wp-content/mu-plugins", 0o755))
	run(t, www, "cp", append(entries, ".")...)
	for _, folder := range []string{"wp-admin", "wp-includes", "wp-content/themes"} {
		check(t, os.Symlink(filepath.Join(debianWordPress, folder), www+folder))
	}
	check(t, os.Symlink(script(t, "wordpress/loopback.php"), www+"wp-content/mu-plugins/loopback.php"))
	writeFile(t, www+"wp-config.php", fmt.Sprintf("<?php\ndefine( 'WP_HOME', '%s' );\n%s\nrequire '%s';\n",
		b.url, config.defines, script(t, "wordpress/config.php")))
	if config.plugin != "" {
		writeFile(t, www+"wp-content/plugins/"+wordpress.Filename, config.plugin)
	}
}

func (b *blog) serveWithFPM(address, account string) {
	t := b.t
	fill := strings.NewReplacer("@DIR@", b.dir, "@ADDRESS@", address, "@USER@", account)
	for _, name := range []string{"fpm.conf", "nginx.conf"} {
		text, err := os.ReadFile(script(t, "wordpress/"+name))
		check(t, err)
		writeFile(t, filepath.Join(b.dir, name), fill.Replace(string(text)))
	}
	fpm := "/usr/sbin/php-fpm" + run(t, b.dir, "php", "-r", `echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;`)
	start(t, b.dir, fpm, "--nodaemonize", "--force-stderr", "--allow-to-run-as-root", "--fpm-config", b.dir+"/fpm.conf").
		await("ready to handle connections")
	start(t, b.dir, "/usr/sbin/nginx", "-e", "stderr", "-p", b.dir, "-c", "nginx.conf")
}

func (b *blog) errorLog() string {
	text, _ := os.ReadFile(b.dir + "/error.log") // there is none until PHP has something to say
	// WordPress 6.1 itself is full of what PHP 8.2 deprecates.
	return regexp.MustCompile(`.*Deprecated: .* in `+debianWordPress+`/.*\n`).ReplaceAllString(string(text), "")
}

// php runs code inside WordPress from the command line, as WP-CLI would.
func (b *blog) php(code string) string {
	b.t.Helper()
	return run(b.t, b.dir, "php", "-r", "require 'www/wp-load.php';"+code)
}

// cron runs WordPress's due jobs to their end, as a system's cron does.
func (b *blog) cron() {
	b.t.Helper()
	run(b.t, b.dir, "php", "www/wp-cron.php")
}

// call uses the API of WordPress's apps, so that a change arrives in a web request, as an editor's does.
func (b *blog) call(method string, reply any, args ...any) {
	b.t.Helper()
	check(b.t, b.api.Call(method, append([]any{1, blogUser, blogPassword}, args...), reply))
}

type post struct {
	Title  string `xmlrpc:"post_title"`
	Status string `xmlrpc:"post_status"`
}

func (b *blog) create(p post) (id string) {
	b.t.Helper()
	b.call("wp.newPost", &id, p)
	return id
}

func (b *blog) edit(id string, p post) { b.t.Helper(); b.call("wp.editPost", nil, id, p) }
func (b *blog) trash(id string)        { b.t.Helper(); b.call("wp.deletePost", nil, id) }

func (b *blog) comment(postID, text string) (id int) {
	b.t.Helper()
	b.call("wp.newComment", &id, postID, struct {
		Content string `xmlrpc:"content"`
	}{text})
	return id
}
