package inbound

import (
	"rsscloud/cloud"
	"rsscloud/track"
)

// Track reads a track query. The terms are in the field termsField, and any radius is in lat, lon and within.
func Track(form Form, termsField string) (*track.Query, error) {
	terms, _ := form.Lookup(termsField) // The terms are not trimmed, because syntax errors give positions in them.
	q, err := track.New(track.Parameters{Terms: terms, Lat: form.Get("lat"), Lon: form.Get("lon"), Within: form.Get("within")})
	if err != nil {
		return nil, cloud.Errorf(cloud.Invalid, "%v", err)
	}
	return q, nil
}
