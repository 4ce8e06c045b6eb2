package web

import "rsscloud/cloud"

// maxActivityRecords is how many records the live log shows.
const maxActivityRecords = 50

// An activity is the data of the live log.
type activity struct {
	Records []feedRecord `json:"records" doc:"Of listed feeds, newest first."`
}

// A feedRecord is a history record together with the URL of its feed.
type feedRecord struct {
	URL string `json:"url"`
	record
}

func (h *Handler) activityPage() page {
	return page{
		path:      "/viewLog",
		apiPath:   "/api/log",
		templates: []string{"activity.html"},
		get:       newAction(h.activity, "What has just happened to listed feeds"),
	}
}

func (h *Handler) activity(r request) (activity, error) {
	latest, _, err := h.core.Reports.Activity(r.context(), 0, maxActivityRecords)
	if err != nil {
		return activity{}, err
	}
	records := convertAll(latest, func(a cloud.Activity) feedRecord {
		return feedRecord{URL: a.URL, record: newRecord(a.Record)}
	})
	return activity{Records: records}, nil
}
