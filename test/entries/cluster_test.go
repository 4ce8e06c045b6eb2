package entries

import (
	"slices"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

func TestTwoNodesShareOneMemoryOfEntries(t *testing.T) {
	t.Parallel()
	nodes := ct.StartNodes(t, 2, listEverything)
	s := newScene(t, nodes[0].Freeze(), rss2)
	s.put(posts(3, 1)...)
	s.subscribe(allRoutes...)
	s.retrieve()

	// The nodes take turns, so each must know what the other has learnt.
	toHTTPS := func(p *post) { p.guid = "https" + p.guid[len("http"):] }
	edit := corrected(numbered(1))
	for i, list := range [][]post{
		posts(4, 1),
		nil,
		posts(5, 1),
		posts(4, 1),
		append(posts(5, 2), edit),
		posts(5, 1),
		with(append(posts(6, 2), edit), toHTTPS),
		append(posts(5, 2), edit),
	} {
		s.put(list...)
		nodes[i%2].Announce(s.url)
	}

	// Then both are pinged at once, and race to commit each change.
	const last = 20
	for n := 7; n <= last; n++ {
		s.put(with(posts(n, n-5), func(p *post) { p.views = n })...)
		ct.Together(len(nodes), func(i int) { nodes[i].Announce(s.url) })
	}

	taken := map[*reader][]notification{}
	for _, r := range s.readers {
		ct.Eventually(t, "the last post to reach "+r.name, func() bool {
			taken[r] = append(taken[r], r.take()...)
			return slices.ContainsFunc(entriesOf(taken[r]), func(e entry) bool { return e.Title == numbered(last).title })
		})
	}
	s.wantTaken(taken, fresh(posts(last, 4)...), edited(edit))
}
