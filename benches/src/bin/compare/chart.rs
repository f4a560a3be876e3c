//! A bar chart of the jobs' throughput.

use std::error::Error;

use catchment_benches::Unit;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::measure::{Measured, Score, Spread};

const BARS: [(&str, RGBColor); 4] = [
    ("catchment", RGBColor(0, 114, 178)),
    ("hand-written", RGBColor(153, 153, 153)),
    ("timely", RGBColor(230, 159, 0)),
    ("renoir", RGBColor(0, 158, 115)),
];
const FONT: (&str, u32) = ("sans-serif", 16);

/// The chart, as SVG.
pub(crate) fn draw(
    results: &[Measured<'_>],
    machine: &str,
    runs: u32,
) -> Result<String, Box<dyn Error>> {
    let jobs: Vec<_> = results.iter().filter_map(throughputs).collect();
    let fastest =
        jobs.iter().flat_map(|(_, rates)| rates).map(|rate| rate.most).fold(0.0, f64::max);
    // A job takes one unit of height for each bar, and one for the gap after them.
    let pitch = BARS.len() + 1;
    let top = |job: usize, bar: usize| ((jobs.len() - job) * pitch - bar) as f64 - 0.5;

    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, (860, 600)).into_drawing_area();
        area.fill(&WHITE)?;
        let spread = format!("Bars are medians of {runs} runs, and lines their ranges");
        let titles = [("Five jobs at parallelism 2", 22, 24), (machine, 14, 50), (&spread, 14, 68)];
        for (title, size, y) in titles.into_iter().take(if runs > 1 { 3 } else { 2 }) {
            let centred = Pos::new(HPos::Center, VPos::Center);
            area.draw_text(title, &TextStyle::from((FONT.0, size)).pos(centred), (430, y))?;
        }
        let mut chart = ChartBuilder::on(&area)
            .margin(16)
            .margin_top(88)
            .margin_left(200)
            .x_label_area_size(48)
            .build_cartesian_2d(0.0..fastest * 1.1, 0.0..(jobs.len() * pitch) as f64)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .max_light_lines(0)
            .label_style(FONT)
            .x_label_formatter(&|rate| format!("{rate:.0}"))
            .x_desc("Million records a second (more is better)")
            .draw()?;

        let text = |side| TextStyle::from(FONT).pos(Pos::new(side, VPos::Center));
        for (job, (name, _)) in jobs.iter().enumerate() {
            let (x, y) = chart.backend_coord(&(0.0, top(job, BARS.len() / 2)));
            area.draw_text(name, &text(HPos::Right), (x - 10, y))?;
        }
        for (bar, (name, color)) in BARS.into_iter().enumerate() {
            let ends = jobs.iter().enumerate().map(|(job, (_, rates))| (rates[bar], top(job, bar)));
            let block = |(rate, y): (Spread, f64)| {
                Rectangle::new([(0.0, y), (rate.median, y - 0.9)], color.filled())
            };
            let range = |(rate, y): (Spread, f64)| {
                PathElement::new([(rate.least, y - 0.45), (rate.most, y - 0.45)], BLACK)
            };
            let figure = |(rate, y): (Spread, f64)| {
                EmptyElement::at((rate.most, y - 0.5))
                    + Text::new(format!("{:.0}", rate.median), (5, 0), text(HPos::Left))
            };
            chart.draw_series(ends.clone().map(block))?.label(name).legend(move |(x, y)| {
                Rectangle::new([(x, y - 6), (x + 18, y + 6)], color.filled())
            });
            chart.draw_series(ends.clone().map(range))?;
            chart.draw_series(ends.map(figure))?;
        }
        let corner = SeriesLabelPosition::LowerRight;
        chart.configure_series_labels().position(corner).label_font(FONT).draw()?;
        area.present()?;
    }
    Ok(svg)
}

/// A job's name, and each bar's millions of records a second.
fn throughputs<'a>(result: &Measured<'a>) -> Option<(&'a str, [Spread; BARS.len()])> {
    let name = result.workload.name.strip_prefix("jobs/")?;
    let Unit::Each(records, _) = result.workload.unit else { return None };
    let rates =
        |score: &Score<'_>| Spread::of(score.costs().map(|cost| records as f64 / cost / 1e6));
    Some((name, BARS.map(|(name, _)| result.score(name).map(rates).unwrap_or_default())))
}
