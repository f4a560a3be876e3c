//! A bar chart of the times, with a panel for each case.

use anyhow::Result;
use catchment::overhead::{Costs, Way};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::case::Case;

const FONT: &str = "sans-serif";
const PANEL: (u32, u32) = (500, 270);
const HEADING: u32 = 90;

/// The chart, as SVG.
pub(crate) fn draw(results: &[(Case, Costs)], machine: &str) -> Result<String> {
    let rows = results.len().div_ceil(2);
    let mut svg = String::new();
    {
        let size = (2 * PANEL.0, HEADING + rows as u32 * PANEL.1);
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        area.fill(&WHITE)?;
        let spread = "Bars are medians of nine runs, and lines the range of the middle seven";
        let titles = [("The cost of collecting", 26, 24), (machine, 16, 50), (spread, 16, 70)];
        for (title, size, y) in titles {
            let style = TextStyle::from((FONT, size)).pos(Pos::new(HPos::Center, VPos::Center));
            area.draw_text(title, &style, (PANEL.0 as i32, y))?;
        }
        let panels = area.margin(HEADING, 0, 0, 0).split_evenly((rows, 2));
        for (panel, (case, costs)) in panels.iter().zip(results) {
            draw_panel(panel, case, costs)?;
        }
        area.present()?;
    }
    Ok(svg)
}

fn draw_panel(area: &DrawingArea<SVGBackend<'_>, Shift>, case: &Case, costs: &Costs) -> Result<()> {
    let slowest =
        Way::ALL.map(|way| costs[way].nanos_per_record.most).into_iter().fold(0.0, f64::max);
    let mut chart = ChartBuilder::on(area)
        .caption(case.to_string(), (FONT, 17))
        .margin(12)
        .margin_left(140)
        .x_label_area_size(44)
        .build_cartesian_2d(0.0..slowest * 1.15, 0.0..Way::ALL.len() as f64)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .max_light_lines(0)
        .x_labels(6)
        .label_style((FONT, 15))
        .x_label_formatter(&|nanos| format!("{nanos:.0}"))
        .x_desc("Nanoseconds per record (less is better)")
        .draw()?;

    let text = |side| TextStyle::from((FONT, 15)).pos(Pos::new(side, VPos::Center));
    let plot = chart.plotting_area();
    for (index, way) in Way::ALL.into_iter().enumerate() {
        let (time, y) = (costs[way].nanos_per_record, (Way::ALL.len() - index) as f64 - 0.5);
        plot.draw(&Rectangle::new([(0.0, y + 0.4), (time.median, y - 0.4)], color(way).filled()))?;
        plot.draw(&PathElement::new([(time.least, y), (time.most, y)], BLACK))?;
        let figure = Text::new(format!("{:.1}", time.median), (5, 0), text(HPos::Left));
        plot.draw(&(EmptyElement::at((time.most, y)) + figure))?;
        let ((x, y), (left, top)) = (chart.backend_coord(&(0.0, y)), area.get_base_pixel());
        area.draw_text(&way.to_string(), &text(HPos::Right), (x - left - 8, y - top))?;
    }
    Ok(())
}

fn color(way: Way) -> RGBColor {
    match way {
        Way::CollectingSink | Way::CollectAsync => RGBColor(0, 114, 178),
        Way::MutexVecPerBatch | Way::ChannelPerBatch => RGBColor(0, 158, 115),
        Way::MutexVecPerRecord | Way::ChannelPerRecord => RGBColor(230, 159, 0),
        _ => RGBColor(153, 153, 153),
    }
}
