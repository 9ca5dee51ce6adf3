package main

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const chartWidth, chartHeight = 9.5 * vg.Inch, 3.6 * vg.Inch

var (
	ink   = color.Gray{Y: 0x24}
	muted = color.Gray{Y: 0x66}
	faint = color.Gray{Y: 0xe4}
)

// chartSeries are drawn in this order, so Lattice is on top. The colours and
// shapes can be told apart without colour vision.
var chartSeries = []struct {
	engine, label string
	color         color.Color
	shape         draw.GlyphDrawer
}{
	{pebbleTunedName, "Pebble", color.RGBA{R: 0xe0, G: 0x7b, B: 0x1a, A: 0xff}, draw.BoxGlyph{}},
	{latticeName, "Lattice", color.RGBA{R: 0x1f, G: 0x63, B: 0xc6, A: 0xff}, draw.CircleGlyph{}},
}

// writeChart draws goodput and the quiet tree's latency against load on one
// disk: as PNG if the file is so named, and otherwise as SVG.
func (o *overloadResults) writeChart(path string, disk diskModel) error {
	goodput, err := o.goodputPanel(disk)
	if err != nil {
		return err
	}
	latency, err := o.latencyPanel(disk)
	if err != nil {
		return err
	}
	format := "svg"
	if filepath.Ext(path) == ".png" {
		format = "png"
	}
	canvas, err := draw.NewFormattedCanvas(chartWidth, chartHeight, format)
	if err != nil {
		return err
	}
	drawSideBySide(draw.New(canvas), goodput, latency)
	var image bytes.Buffer
	if _, err := canvas.WriteTo(&image); err != nil {
		return err
	}
	// Few browsers have Liberation Sans. Arial and Helvetica have its widths.
	const family = "font-family:Liberation Sans"
	return os.WriteFile(path, bytes.ReplaceAll(image.Bytes(), []byte(family), []byte(family+",Arial,Helvetica,sans-serif")), 0o644)
}

// drawSideBySide draws the titles and the labels of the X axes itself, because
// a plot narrows its data to make room for long ones.
func drawSideBySide(page draw.Canvas, panels ...*plot.Plot) {
	page.SetColor(color.White)
	page.Fill(page.Path())
	const margin, titleHeight, labelHeight = 14, 28, 20
	tiles := draw.Tiles{
		Rows: 1, Cols: len(panels), PadX: 2 * margin,
		PadTop: margin + titleHeight, PadBottom: margin + labelHeight, PadLeft: margin, PadRight: margin,
	}
	for i, p := range panels {
		tile := tiles.At(page, i, 0)
		page.FillText(p.Title.TextStyle, vg.Point{X: tile.Min.X, Y: page.Max.Y - margin}, p.Title.Text)
		page.FillText(p.X.Label.TextStyle, vg.Point{X: tile.Center().X + margin, Y: margin}, p.X.Label.Text)
		p.Title.Text, p.X.Label.Text = "", ""
	}
	for i, tile := range plot.Align([][]*plot.Plot{panels}, tiles, page)[0] {
		panels[i].Draw(tile)
	}
}

func (o *overloadResults) goodputPanel(disk diskModel) (*plot.Plot, error) {
	p := newPanel("Writes done within their deadline, % of capacity", disk)
	if err := o.addSeries(p, disk, goodputMetric, 0); err != nil {
		return nil, err
	}
	const step = 25
	p.Y.Min, p.Y.Max = 0, max(p.Y.Max, 100)*1.08
	var ticks plot.ConstantTicks
	for v := 0.0; v <= p.Y.Max; v += step * math.Ceil(p.Y.Max/(8*step)) {
		ticks = append(ticks, plot.Tick{Value: v, Label: fmt.Sprintf("%g%%", v)})
	}
	p.Y.Tick.Marker = ticks
	return p, nil
}

func (o *overloadResults) latencyPanel(disk diskModel) (*plot.Plot, error) {
	p := newPanel("A quiet tree beside the flood, p99 latency", disk)
	const floorMs = 0.001 // a log scale has no zero
	if err := o.addSeries(p, disk, quietLatencyMetric, floorMs); err != nil {
		return nil, err
	}
	lowest := math.Floor(math.Log10(p.Y.Min))
	highest := max(math.Ceil(math.Log10(p.Y.Max)), lowest+1)
	var ticks plot.ConstantTicks
	for power := lowest; power <= highest; power++ {
		ms := math.Pow(10, power)
		label := fmt.Sprintf("%g ms", ms)
		if seconds := ms / milliseconds(time.Second); seconds >= 1 {
			label = fmt.Sprintf("%g s", seconds)
		}
		ticks = append(ticks, plot.Tick{Value: ms, Label: label})
	}
	p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, ticks
	p.Y.Min, p.Y.Max = ticks[0].Value, ticks[len(ticks)-1].Value
	p.Legend = plot.NewLegend() // one is enough for both panels
	return p, nil
}

func newPanel(title string, disk diskModel) *plot.Plot {
	sans := func(size vg.Length) font.Font { return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size} }
	p := plot.New()
	p.Title.Text, p.Title.TextStyle.XAlign = title, draw.XLeft
	p.Title.TextStyle.Font, p.Title.TextStyle.Color = sans(13), ink
	p.Legend.TextStyle.Font, p.Legend.TextStyle.Color = sans(11), ink
	p.Legend.Left, p.Legend.XOffs, p.Legend.YOffs, p.Legend.Padding = true, 12, 8, 4
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Label.TextStyle.Color = sans(10.5), muted
		axis.Tick.Label.Font, axis.Tick.Label.Color = sans(10.5), muted
		axis.Color, axis.Tick.Length = color.Transparent, 0
	}
	p.X.Label.Text = fmt.Sprintf("Offered load, in multiples of capacity (disk: %s)", disk.Label)
	p.X.Scale = plot.LogScale{}

	grid := plotter.NewGrid()
	grid.Vertical.Color = nil
	grid.Horizontal.Color, grid.Horizontal.Width = faint, 0.75
	p.Add(grid)
	return p
}

// addSeries draws each engine's figures for m, and marks the loads they are at.
func (o *overloadResults) addSeries(p *plot.Plot, disk diskModel, m metric, floor float64) error {
	var ticks plot.ConstantTicks
	for _, series := range chartSeries {
		var points plotter.XYs
		for _, r := range o.rows {
			if v, ok := r.values[m]; ok && r.engine == series.engine && r.disk == disk {
				points = append(points, plotter.XY{X: r.load, Y: max(v, floor)})
				if tick := (plot.Tick{Value: r.load, Label: fmt.Sprintf("%g×", r.load)}); !slices.Contains(ticks, tick) {
					ticks = append(ticks, tick)
				}
			}
		}
		if len(points) == 0 {
			continue
		}
		line, marks, err := plotter.NewLinePoints(points)
		if err != nil {
			return err
		}
		line.Color, line.Width = series.color, 2.25
		marks.GlyphStyle = draw.GlyphStyle{Color: series.color, Radius: 3.75, Shape: series.shape}
		p.Add(line, marks)
		p.Legend.Add(series.label, line, marks)
	}
	if len(ticks) == 0 {
		return errors.New("no flood was measured on its disk")
	}
	const margin = 1.12
	p.X.Tick.Marker, p.X.Min, p.X.Max = ticks, p.X.Min/margin, p.X.Max*margin
	return nil
}

// chartDisk is the disk that the chart shows.
func chartDisk(chosen []diskModel) diskModel {
	if slices.Contains(chosen, disk16MB) {
		return disk16MB
	}
	return chosen[0]
}
