package cloud

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
)

const (
	// MaxSurveyed is how many of the most subscribed listed feeds a survey keeps.
	MaxSurveyed = 5000
	// SurveyWindow is how recent a change must be to count as one.
	SurveyWindow = 7 * 24 * time.Hour
	// surveyPatience is how long a caller waits for a new survey before it gets the last one.
	surveyPatience = 30 * time.Millisecond
	// surveyRest is how many times as long as it took a survey stands, so counting never takes much of a core.
	surveyRest = 50
	// slowSurvey is the rows from which the first caller would notice its wait.
	slowSurvey = 200_000
)

// A Survey counts what the store holds, for the public. Its totals include unlisted feeds, and its ranking does not.
type Survey struct {
	At                         time.Time // zero until the first has ended
	Feeds, Subscribed, Changed int       // all feeds; those with a live subscription; those changed within SurveyWindow
	Hosts                      int       // of live callbacks
	Live                       map[Protocol]int
	Ranked                     []FeedSummary // the most subscribed first
}

// A FeedSummary is a feed with the number of its live subscriptions.
type FeedSummary struct {
	ID          int64
	URL, Title  string
	Listed      bool
	Changed     time.Time
	Subscribers int
}

// Survey returns the latest survey with up to so many ranked feeds, and starts another in the background if one is
// due. If there is none yet, it waits for the first only if told to.
func (c *Cloud) Survey(ctx context.Context, ranked int, waitForFirst bool) (Survey, error) {
	survey, _, err := c.survey.get(ctx, c, surveyPatience, c.takeSurvey)
	for err == nil && survey.At.IsZero() && waitForFirst && ctx.Err() == nil {
		survey, _, err = c.survey.get(ctx, c, time.Second, c.takeSurvey)
	}
	if err != nil {
		return survey, err
	}
	// Names are read now, so that a feed is gone from every list as soon as it is unlisted.
	survey.Ranked, err = c.store.DescribeFeeds(ctx, survey.Ranked[:min(ranked, len(survey.Ranked))], c.cfg.ListAll)
	survey.Ranked = slices.DeleteFunc(survey.Ranked, func(f FeedSummary) bool { return hasLogin(f.URL) })
	return survey, c.orStoreFailed(err)
}

// surveyEarly has a large store surveyed before anyone asks, once the work that a start resumes has had its turn.
func (c *Cloud) surveyEarly() {
	if !sleep(c.claiming, 3*time.Second) {
		return
	}
	if totals, err := c.store.Totals(c.claiming); err == nil && totals.Feeds+totals.Subscriptions >= slowSurvey {
		_, _, _ = c.survey.get(c.claiming, c, 0, c.takeSurvey) // it logs a fault
	}
}

func (c *Cloud) takeSurvey() (Survey, time.Duration, error) {
	began, survey, hosts := time.Now(), Survey{At: c.Now(), Live: map[Protocol]int{}}, map[uint64]struct{}{}
	rank := func() {
		slices.SortFunc(survey.Ranked, func(a, b FeedSummary) int { return cmp.Or(b.Subscribers-a.Subscribers, cmp.Compare(a.ID, b.ID)) })
		survey.Ranked = survey.Ranked[:min(len(survey.Ranked), MaxSurveyed)]
	}
	err := c.store.WalkFeeds(c.claiming, survey.At, c.cfg.ListAll, func(f FeedSummary) {
		survey.Feeds++
		survey.Subscribed += min(f.Subscribers, 1)
		if survey.At.Sub(f.Changed) < SurveyWindow {
			survey.Changed++
		}
		if f.Listed {
			if survey.Ranked = append(survey.Ranked, f); len(survey.Ranked) == 2*MaxSurveyed {
				rank()
			}
		}
	}, func(p Protocol, callback string) {
		survey.Live[p]++
		hosts[xxh3.HashString(hostName(callback))] = struct{}{}
	})
	rank()
	survey.Hosts = len(hosts)
	if c.claiming.Err() != nil {
		return Survey{}, 0, errStopping
	}
	return survey, surveyRest * time.Since(began), c.orStoreFailed(err)
}
