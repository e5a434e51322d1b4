//! Bar charts of the workers beside the bare loop.

use std::io;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::{Role, Summary};

const BARS_WIDTH: u32 = 640;
const ROW_HEIGHT: u32 = 28;
/// For the title and the axis.
const FRAME_HEIGHT: u32 = 110;
const LETTER_WIDTH: u32 = 7;
const FONT: &str = "sans-serif";
const WORKERS: RGBColor = RGBColor(0x1f, 0x6f, 0xb5);
const BARE_LOOP: RGBColor = RGBColor(0xd0, 0xd4, 0xd9);

/// The SVG of a role's cases, if it has any.
pub fn of_role(role: Role, cases: &[Summary]) -> io::Result<Option<String>> {
    let rows = Vec::from_iter(cases.iter().filter(|it| it.median.measurement.case.role == role));
    if rows.is_empty() {
        return Ok(None);
    }
    let (mut svg, height) = (String::new(), FRAME_HEIGHT + ROW_HEIGHT * rows.len() as u32);
    let title = format!("{}: Fanwire (blue), the bare loop (grey) and their ratio", role.name());
    draw(
        SVGBackend::with_string(&mut svg, (names_width(&rows) + BARS_WIDTH, height))
            .into_drawing_area(),
        &title,
        &rows,
    )
    .map_err(io::Error::other)?;
    Ok(Some(svg))
}

fn names_width(rows: &[&Summary]) -> u32 {
    let letters = rows.iter().map(|row| row.median.measurement.name.len()).max();
    LETTER_WIDTH * letters.unwrap_or(0) as u32
}

fn draw(
    area: DrawingArea<SVGBackend, Shift>,
    title: &str,
    rows: &[&Summary],
) -> Result<(), DrawingAreaErrorKind<io::Error>> {
    let reach = |row: &Summary| {
        row.copies_per_second_spread.max.max(row.median.measurement.bare_loop_copies_per_second)
    };
    let longest = rows.iter().map(|row| reach(row)).fold(1.0, f64::max);
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(title, (FONT, 20))
        .margin(14)
        .x_label_area_size(48)
        .y_label_area_size(names_width(rows))
        .build_cartesian_2d(0.0..longest * 1.1, rows.len() as f64..0.0)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .disable_y_axis()
        .max_light_lines(0)
        .label_style((FONT, 15))
        .x_label_formatter(&|rate| (rate / 1e6).to_string())
        .x_desc("Million copies a second. The black line is the spread over starts.")
        .draw()?;

    let plot = chart.plotting_area();
    for (place, row) in rows.iter().enumerate() {
        let (it, middle) = (&row.median.measurement, place as f64 + 0.5);
        let bar = |rate, half_height: f64, color: RGBColor| {
            let corners = [(0.0, middle - half_height), (rate, middle + half_height)];
            Rectangle::new(corners, color.filled())
        };
        plot.draw(&bar(it.bare_loop_copies_per_second, 0.4, BARE_LOOP))?;
        plot.draw(&bar(it.copies_per_second, 0.25, WORKERS))?;
        let spread = row.copies_per_second_spread;
        plot.draw(&PathElement::new([(spread.min, middle), (spread.max, middle)], BLACK))?;
        let label = |text: &str, rate, gap, side| {
            let (x, y) = chart.backend_coord(&(rate, middle));
            let style = TextStyle::from((FONT, 15)).pos(Pos::new(side, VPos::Center));
            area.draw_text(text, &style, (x + gap, y))
        };
        label(&it.name, 0.0, -8, HPos::Right)?;
        label(&format!("{:.2}", it.ratio), reach(row), 8, HPos::Left)?;
    }
    area.present()
}
