package inbound

import (
	"rsscloud/cloud"
	"rsscloud/track"
)

// Track reads a track query: its terms from the field of a name, and any radius from lat, lon and within.
func Track(form Form, name string) (*track.Query, error) {
	terms, _ := form.Lookup(name) // untrimmed, since errors count its characters
	q, err := track.New(track.Parameters{Terms: terms, Lat: form.Get("lat"), Lon: form.Get("lon"), Within: form.Get("within")})
	if err != nil {
		return nil, cloud.Errorf(cloud.Invalid, "%v", err)
	}
	return q, nil
}
