package web

const shownActivity = 50

type activity struct {
	Records []feedRecord `json:"records" doc:"Of listed feeds, newest first."`
}

type feedRecord struct {
	URL string `json:"url"`
	record
}

func (h *Handler) activityPage() page {
	return page{path: "/viewLog", api: "/api/log", template: "activity.html", get: does(h.activity, "What has just happened to listed feeds")}
}

func (h *Handler) activity(r request) (activity, error) {
	records, _, err := h.core.Reports.Activity(r.context(), 0, shownActivity)
	shown := activity{make([]feedRecord, len(records))}
	for i, a := range records {
		shown.Records[i] = feedRecord{a.URL, newRecord(a.Record)}
	}
	return shown, err
}
