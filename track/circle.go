package track

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

const (
	earthRadius = 6371.0088 // the mean, in km
	maxWithin   = 20_016    // km: from any point to its antipode
	// Space is cut into cubes of 1 km, 2 km and so on, up to those that hold any circle. Unlike a grid of degrees, they
	// have no pole and no date line.
	levels = 16
)

// A vector is a place, in km from the centre of the earth.
type vector [3]float64

func vectorAt(lat, lon float64) vector {
	sinLat, cosLat := math.Sincos(lat * math.Pi / 180)
	sinLon, cosLon := math.Sincos(lon * math.Pi / 180)
	return vector{earthRadius * cosLat * cosLon, earthRadius * cosLat * sinLon, earthRadius * sinLat}
}

// A circle is the places within a distance of a point, along the surface.
type circle struct {
	lat, lon, km float64
	centre       vector
	chord        float64 // the straight distance to its edge
}

func readCircle(p Parameters) (*circle, error) {
	if strings.TrimSpace(p.Lat+p.Lon+p.Within) == "" {
		return nil, nil
	}
	c := new(circle)
	for _, n := range [...]struct {
		name, text  string
		value       *float64
		least, most float64
	}{{"lat", p.Lat, &c.lat, -90, 90}, {"lon", p.Lon, &c.lon, -180, 180}, {"within", p.Within, &c.km, 0.001, maxWithin}} {
		if n.text = strings.TrimSpace(n.text); n.text == "" {
			return nil, errors.New(n.name + " is missing: a radius needs lat, lon and within")
		}
		value, err := strconv.ParseFloat(n.text, 64)
		if err != nil || math.IsNaN(value) || value < n.least || value > n.most {
			return nil, fmt.Errorf("%s must be a number from %v to %v, and not %.40q", n.name, n.least, n.most, n.text)
		}
		*n.value = math.Round(value*1e6) / 1e6 // a tenth of a metre
	}
	c.centre, c.chord = vectorAt(c.lat, c.lon), 2*earthRadius*math.Sin(min(c.km/earthRadius, math.Pi)/2)+1e-6
	return c, nil
}

func decimal(n float64) string {
	if n == 0 {
		return "0" // and never -0
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

func (c *circle) holds(t *Text) bool {
	if t.place == nil {
		return false
	}
	x, y, z := t.place[0]-c.centre[0], t.place[1]-c.centre[1], t.place[2]-c.centre[2]
	return x*x+y*y+z*z <= c.chord*c.chord
}

// cells returns the cubes, eight at most, that hold the circle between them.
func (c *circle) cells() (keys []key) {
	level := 0
	for float64(int(1)<<level) <= 2*c.chord {
		level++
	}
	low, high := cubeAt(level, c.centre, -c.chord), cubeAt(level, c.centre, c.chord)
	for x := low[0]; x <= high[0]; x++ {
		for y := low[1]; y <= high[1]; y++ {
			for z := low[2]; z <= high[2]; z++ {
				keys = append(keys, cube{x, y, z}.key(level))
			}
		}
	}
	return keys
}

// appendCells appends the cube of each level that holds a place.
func appendCells(keys []key, place vector) []key {
	for level := range levels {
		keys = append(keys, cubeAt(level, place, 0).key(level))
	}
	return keys
}

type cube [3]int32

func cubeAt(level int, v vector, shift float64) (c cube) {
	for i := range c {
		c[i] = int32(math.Floor(v[i]+shift)) >> level
	}
	return c
}

func (c cube) key(level int) key {
	name := append(make([]byte, 0, 13), byte(level))
	for _, n := range c {
		name = binary.LittleEndian.AppendUint32(name, uint32(n))
	}
	return key(xxh3.HashSeed(name, cellFact))
}
