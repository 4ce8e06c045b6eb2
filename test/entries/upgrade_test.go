package entries

import (
	"database/sql"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/pgtest"
	"rsscloud/postgres"
	"rsscloud/sqlite"
)

// The samples in testdata/upgrade have all their feeds and callbacks at this host and port.
const (
	sampleHost = "localhost"
	samplePort = 18473
)

// A sampleFeed is one of the feeds in a sample.
type sampleFeed struct {
	name   string
	format format
	routes []route
	change func(*post) // made to all its posts

	// It had the posts 3 to 1 when its readers came. The release stored its body only if post 4 was then delivered.
	delivered bool
	// After that its readers went down, and missed post 5, and then post 6 with a correction of post 3. With post 6, post 5
	// left the feed.
	owed bool
}

// sampleFeeds returns the feeds in the sample of a data format. The first release had neither format= nor track.
func sampleFeeds(dataFormat int) (feeds []sampleFeed) {
	subscribers := []route{byPuSH, onStream}
	if dataFormat > 1 {
		subscribers = append(subscribers, inJSON, inAtom)
	}
	unchanged := func(*post) {}
	return []sampleFeed{
		{name: "no-body", format: rss2, routes: subscribers, change: unchanged},
		{name: "no-body-no-guids", format: atom, routes: subscribers, change: withoutGUID},
		{name: "body", format: atom, routes: subscribers, change: unchanged, delivered: true},
		{name: "body-no-guids", format: rss2, routes: subscribers, change: withoutGUID, delivered: true},
		{name: "stream", format: rss1, routes: []route{onStream}, change: unchanged},
		{name: "stream-with-an-event", format: jsonFeed, routes: []route{onStream}, change: unchanged, delivered: true},
		{name: "owed", format: rss2, routes: subscribers, change: unchanged, delivered: true, owed: true},
	}
}

// versions returns the posts of each version that the release saw.
func (f sampleFeed) versions() (versions [][]post) {
	versions = append(versions, posts(3, 1))
	if f.delivered {
		versions = append(versions, posts(4, 1))
	}
	if f.owed {
		versions = append(versions, posts(5, 1), []post{numbered(6), numbered(4), corrected(numbered(3)), numbered(2), numbered(1)})
	}
	for i := range versions {
		versions[i] = with(versions[i], f.change)
	}
	return versions
}

// scene returns the feed's scene at a site, with readers that are yet to subscribe, and a feed reader.
func (f sampleFeed) scene(t *testing.T, c *ct.Cloud, site *ct.Site) (*scene, *ct.Reader) {
	base := "http://" + net.JoinHostPort(sampleHost, strconv.Itoa(samplePort))
	s := &scene{t: t, cloud: c, site: site, path: "/" + f.name, document: document{format: f.format}, knownIDs: map[string]bool{}}
	s.url = base + s.path
	for i, on := range f.routes {
		r := newReader(t, c, on, s.url, site, fmt.Sprint(s.path, "/reader-", i))
		if !on.stream {
			r.callback.Callback = base + r.callback.Path
		}
		s.readers = append(s.readers, r)
	}
	thin := site.Reader(ct.REST, s.path+"/thin")
	thin.Domain = sampleHost
	return s, thin
}

// An upgraded is a scene whose data an earlier release wrote.
type upgraded struct {
	*scene
	thin  *ct.Reader
	posts []post // that the release saw last
}

// upgrade starts a cloud on a copy of a sample, a minute after that was written.
func upgrade(t *testing.T, dataFormat int, f sampleFeed) upgraded {
	sample, err := os.ReadFile(fmt.Sprintf("../../testdata/upgrade/format-%d.db", dataFormat))
	ct.Must(t, err)
	path := ct.NewFile(t)
	ct.Must(t, os.WriteFile(path, sample, 0o600))

	site := ct.SiteAtPort(t, samplePort)
	c := ct.StartFrozen(t, ct.On(ct.NewFile(t)))
	c.Stop()
	c.Name(sampleHost, site)
	s, thin := f.scene(t, c, site)
	versions := f.versions()
	s.put(versions[len(versions)-1]...)
	s.setDown(f.owed)

	written, cursor := readSample(t, path, s.url)
	s.reader(onStream).cursor = cursor
	c.Skip(written.Add(time.Minute).Sub(c.Now()))
	if pgtest.Given() {
		moveToPostgres(t, path, c)
	} else {
		c.Config.Data = path
	}
	c.Resume()
	c.Drain()
	return upgraded{scene: s, thin: thin, posts: s.document.posts}
}

// readSample returns when a sample was written, and a stream's cursor after the event of a feed's post 4. If the feed
// has no event, the cursor is the end of the log.
func readSample(t *testing.T, path, feed string) (written time.Time, cursor string) {
	db, err := sql.Open("sqlite3", path)
	ct.Must(t, err)
	defer db.Close()
	var millis int64
	ct.Must(t, db.QueryRow(`SELECT max(at) FROM history`).Scan(&millis))
	const query = `SELECT coalesce(min(events.id), (SELECT max(id) FROM events)) FROM events JOIN feeds ON feeds.id = feed_id WHERE url = ?`
	ct.Must(t, db.QueryRow(query, feed).Scan(&cursor))
	return time.UnixMilli(millis), cursor
}

// moveToPostgres upgrades a file, and gives a stopped cloud its rows in PostgreSQL.
func moveToPostgres(t *testing.T, path string, c *ct.Cloud) {
	db, err := sqlite.Open(t.Context(), path)
	ct.Must(t, err)
	defer db.Close()
	c.Config.Data = pgtest.NewData(t)
	ct.Must(t, postgres.Restore(t.Context(), c.Config.Data, db.Dump))
}

// afterEachUpgrade runs a test for each feed of each sample that is owed notifications, or for each that is not.
func afterEachUpgrade(t *testing.T, owed bool, test func(*testing.T, upgraded)) {
	t.Parallel()
	for _, dataFormat := range []int{1, 2} {
		for _, f := range sampleFeeds(dataFormat) {
			if f.owed == owed {
				t.Run(fmt.Sprintf("format %d/%s", dataFormat, f.name), func(t *testing.T) { test(t, upgrade(t, dataFormat, f)) })
			}
		}
	}
}

// newPost returns a post of just now, in the manner of the feed's others.
func (u upgraded) newPost() post {
	p := numbered(7)
	p.date = u.cloud.Now()
	if u.posts[0].guid == "" {
		p.guid = ""
	}
	return p
}

func countersMoved(list []post) []post { return with(list, func(p *post) { p.views += 3 }) }

func TestAfterAnUpgradeAnUnchangedFeedAnnouncesNothing(t *testing.T) {
	afterEachUpgrade(t, false, func(t *testing.T, u upgraded) {
		u.publish(u.posts...)
		u.cloud.Advance(time.Hour)
		u.wantNothing()
		u.thin.Want(0)
	})
}

func TestAfterAnUpgradeMovedCountersAreAnnouncedOnlyToFeedReaders(t *testing.T) {
	afterEachUpgrade(t, false, func(t *testing.T, u upgraded) {
		u.publish(countersMoved(u.posts)...)
		u.wantNothing()
		u.thin.Want(1)
		added := u.newPost()
		u.publish(append(u.posts, added)...)
		u.want(fresh(added))
	})
}

func TestAfterAnUpgradeANewPostArrivesAlone(t *testing.T) {
	afterEachUpgrade(t, false, func(t *testing.T, u upgraded) {
		added := u.newPost()
		u.publish(slices.Insert(u.posts, 0, added)...)
		u.want(fresh(added))
	})
}

func TestAfterAnUpgradeANewPostWithAnOldDateArrivesAlone(t *testing.T) {
	afterEachUpgrade(t, false, func(t *testing.T, u upgraded) {
		added := u.newPost()
		added.date = numbered(7).date
		u.publish(slices.Insert(u.posts, 0, added)...)
		u.want(fresh(added))
	})
}

func TestAfterAnUpgradeANewPostArrivesAloneAmongMovedCounters(t *testing.T) {
	afterEachUpgrade(t, false, func(t *testing.T, u upgraded) {
		added := u.newPost()
		u.publish(slices.Insert(countersMoved(u.posts), 0, added)...)
		u.want(fresh(added))
	})
}

func TestAfterAnUpgradeAnEmptyListAnnouncesNothingAgain(t *testing.T) {
	afterEachUpgrade(t, false, func(t *testing.T, u upgraded) {
		u.publish()
		added := u.newPost()
		u.publish(slices.Insert(u.posts, 0, added)...)
		u.want(fresh(added))
	})
}

func TestAfterAnUpgradeTheEntriesThatWereOwedArriveWhole(t *testing.T) {
	afterEachUpgrade(t, true, func(t *testing.T, u upgraded) {
		u.setDown(false)
		u.cloud.Advance(longestBackoff)
		// The releases did not record which entries were edits, so either mark will do for the correction.
		taken := u.take()
		correction := corrected(numbered(3))
		for _, notifications := range taken {
			for _, n := range notifications {
				for i, e := range n.entries {
					if e.Title == correction.title && e.Change == isEdited {
						n.entries[i].Change = isNew
					}
				}
			}
		}
		u.wantTaken(taken, fresh(numbered(6), numbered(5), correction))

		added := u.newPost()
		u.publish(slices.Insert(countersMoved(u.posts), 0, added)...)
		u.want(fresh(added))
	})
}
