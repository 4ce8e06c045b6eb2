package track

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
)

// Distances are in km.
const (
	earthRadius = 6371.0088 // the mean
	minRadius   = 0.001
	maxRadius   = 20_016 // from any point to its antipode
)

// A vector is a position in space, in km from the centre of the earth.
type vector [3]float64

func vectorAt(lat, lon float64) vector {
	sinLat, cosLat := math.Sincos(lat * math.Pi / 180)
	sinLon, cosLon := math.Sincos(lon * math.Pi / 180)
	return vector{earthRadius * cosLat * cosLon, earthRadius * cosLat * sinLon, earthRadius * sinLat}
}

// A circle is the part of the earth's surface within some distance of a point.
type circle struct {
	lat, lon float64
	radius   float64 // measured along the surface
	centre   vector
	chord    float64 // the distance from the centre to the edge in a straight line
}

// parseCircle returns the circle that p describes, or nil if p has none.
func parseCircle(p Parameters) (*circle, error) {
	if strings.TrimSpace(p.Lat+p.Lon+p.Within) == "" {
		return nil, nil
	}
	lat, err := parseNumber("lat", p.Lat, -90, 90)
	if err != nil {
		return nil, err
	}
	lon, err := parseNumber("lon", p.Lon, -180, 180)
	if err != nil {
		return nil, err
	}
	radius, err := parseNumber("within", p.Within, minRadius, maxRadius)
	if err != nil {
		return nil, err
	}
	angle := min(radius/earthRadius, math.Pi)
	chord := 2*earthRadius*math.Sin(angle/2) + 1e-6 // The extra millimetre absorbs rounding errors.
	return &circle{lat: lat, lon: lon, radius: radius, centre: vectorAt(lat, lon), chord: chord}, nil
}

// parseNumber reads the parameter of a circle with this name. It rounds the number to six decimals, which for degrees is
// a tenth of a metre.
func parseNumber(name, text string, lowest, highest float64) (float64, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return 0, fmt.Errorf("%s is missing: a radius needs lat, lon and within", name)
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || n < lowest || n > highest {
		return 0, fmt.Errorf("%s must be a number from %v to %v, and not %.40q", name, lowest, highest, text)
	}
	return math.Round(n*1e6) / 1e6, nil
}

// formatNumber returns the canonical form of a circle's parameter.
func formatNumber(n float64) string {
	if n == 0 {
		return "0" // FormatFloat would write a negative zero as -0.
	}
	return strconv.FormatFloat(n, 'f', -1, 64)
}

// contains reports whether the entry has a point, and that point is within the circle.
func (c *circle) contains(t *Text) bool {
	if t.position == nil {
		return false
	}
	x := t.position[0] - c.centre[0]
	y := t.position[1] - c.centre[1]
	z := t.position[2] - c.centre[2]
	return x*x+y*y+z*z <= c.chord*c.chord
}

// cellLevels is how many sizes of cell there are. The cells of the last level are wider than any circle.
const cellLevels = 16

// A cell is one cube of a grid that fills space. It lets an Index look circles up by key. The cubes are 1 km wide at
// level 0, and twice as wide at each further level. Unlike a grid of degrees, this one has no pole and no date line.
type cell [3]int32

// cellAt returns the cell that contains v, after shift has been added to each of v's coordinates.
func cellAt(level int, v vector, shift float64) cell {
	var c cell
	for i := range c {
		c[i] = int32(math.Floor(v[i]+shift)) >> level
	}
	return c
}

func (c cell) key(level int) key {
	name := make([]byte, 0, 13)
	name = append(name, byte(level))
	for _, coordinate := range c {
		name = binary.LittleEndian.AppendUint32(name, uint32(coordinate))
	}
	return key(xxh3.HashSeed(name, uint64(cellAttribute)))
}

// cellKeys returns the keys of the cells that together cover the circle. There are at most eight, because they are of
// the first level whose cells are wider than the circle.
func (c *circle) cellKeys() []key {
	level := 0
	for float64(int(1)<<level) <= 2*c.chord {
		level++
	}
	low := cellAt(level, c.centre, -c.chord)
	high := cellAt(level, c.centre, c.chord)
	var keys []key
	for x := low[0]; x <= high[0]; x++ {
		for y := low[1]; y <= high[1]; y++ {
			for z := low[2]; z <= high[2]; z++ {
				keys = append(keys, cell{x, y, z}.key(level))
			}
		}
	}
	return keys
}

// appendCellKeys appends, for each level, the key of the cell that contains position.
func appendCellKeys(keys []key, position vector) []key {
	for level := range cellLevels {
		keys = append(keys, cellAt(level, position, 0).key(level))
	}
	return keys
}
