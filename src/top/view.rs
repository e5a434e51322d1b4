//! The tables, fitted to a screen of any size.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::Line;
use ratatui::widgets::{self, Block, Borders, Paragraph, Table, Wrap};

use super::report::{Column, Panel};
use crate::output::printable;

const KEYS: &str = "q quit  1-4 one table  0 all  j/k scroll";
/// A panel's title and its columns' headers.
const HEADING_LINES: usize = 2;
const LEAST_LINES: usize = HEADING_LINES + 1;
const LEAST_WIDTH: u16 = 20;
const COLUMN_GAP: usize = 2;
/// Rates get this much whatever they are now, so that the columns stand still.
const NUMBER_WIDTH: usize = 6;
/// Of a text that is cut to fit.
const LEAST_TEXT_WIDTH: usize = 12;
/// Of a name, so that a long one leaves room for the figures.
const MOST_NAME_WIDTH: usize = 39;

pub struct View {
    pub title: String,
    pub panels: Vec<Panel>,
    /// Why the figures are not current.
    pub trouble: Option<String>,
    /// The panel that has the screen to itself.
    pub focus: Option<usize>,
    /// The rows of that panel that are above the screen.
    pub scroll: usize,
    pub has_colour: bool,
}

impl View {
    pub fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        let trouble = self.trouble.as_deref().map(printable);
        let trouble_lines = trouble.as_ref().map_or(0, |text| {
            // Wrapping between words can take a line more than the length suggests.
            (text.len() / usize::from(area.width.max(1)) + 2).min(usize::from(area.height / 3))
        });
        let lines = [1, trouble_lines as u16].map(Constraint::Length);
        let [top, notice, body] =
            Layout::vertical([lines[0], lines[1], Constraint::Fill(1)]).areas(area);
        if area.width < LEAST_WIDTH || usize::from(body.height) < LEAST_LINES {
            let text = Paragraph::new("Too small. q quits.").wrap(Wrap { trim: true });
            return frame.render_widget(text, area);
        }

        let title = Line::from(printable(&self.title)).style(Style::new().bold());
        if title.width() + COLUMN_GAP + KEYS.len() <= usize::from(top.width) {
            frame.render_widget(Line::from(KEYS).right_aligned(), top);
        }
        frame.render_widget(title, top);
        let trouble = Paragraph::new(trouble.unwrap_or_default()).wrap(Wrap { trim: true });
        frame.render_widget(trouble.style(self.alert()), notice);
        self.draw_panels(frame, body);
    }

    fn draw_panels(&mut self, frame: &mut Frame, area: Rect) {
        let height = usize::from(area.height);
        if let Some((index, panel)) = self.focus.and_then(|at| Some((at, self.panels.get(at)?))) {
            self.scroll = self.scroll.min(panel.rows.len().saturating_sub(height - HEADING_LINES));
            return self.draw_panel(frame, area, index, self.scroll);
        }
        let wanted = self.panels.iter().map(|panel| HEADING_LINES + panel.rows.len().max(1));
        let heights = share(height, &Vec::from_iter(wanted));
        let heights = heights.into_iter().map(|lines| Constraint::Length(lines as u16));
        for (index, area) in Layout::vertical(heights).split(area).iter().enumerate() {
            self.draw_panel(frame, *area, index, 0);
        }
    }

    fn draw_panel(&self, frame: &mut Frame, area: Rect, index: usize, scroll: usize) {
        let Panel { title, columns, rows } = &self.panels[index];
        let room = usize::from(area.height).saturating_sub(HEADING_LINES);
        let shown = &rows[scroll..rows.len().min(scroll + room)];
        let extent = match rows.len() {
            0 => ": none".to_owned(),
            all if all == shown.len() => String::new(),
            all => format!(": {}-{} of {all}", scroll + 1, scroll + shown.len()),
        };
        let title = Line::styled(format!("{} {title}{extent} ", index + 1), self.accent());

        let texts = shown.iter().map(|row| row.cells.iter().map(|cell| printable(cell)).collect());
        let texts: Vec<Vec<String>> = texts.collect();
        let widths = fit(columns, &texts, area.width.into());
        let cells = |texts: Vec<String>| {
            let cells = texts.into_iter().zip(columns).take(widths.len());
            widgets::Row::new(cells.map(|(text, column)| match column.is_number {
                true => Line::from(text).right_aligned(),
                false => Line::from(text),
            }))
        };
        let header = cells(columns.iter().map(|column| column.header.to_owned()).collect());
        let rows = texts.into_iter().zip(shown).map(|(texts, row)| {
            cells(texts).style(match (&self.trouble, row.needs_attention) {
                (Some(_), _) => Style::new().dim(),
                (None, true) => self.alert(),
                (None, false) => Style::new(),
            })
        });
        let table = Table::new(rows, widths.iter().map(|&width| width as u16))
            .header(header.style(Style::new().bold()))
            .column_spacing(COLUMN_GAP as u16)
            .block(Block::new().borders(Borders::TOP).title(title));
        frame.render_widget(table, area);
    }

    fn accent(&self) -> Style {
        if self.has_colour { Style::new().fg(Color::Cyan) } else { Style::new() }
    }

    fn alert(&self) -> Style {
        if self.has_colour { Style::new().fg(Color::Red) } else { Style::new().bold() }
    }
}

/// The lines of as many panels as fit. They take turns at what is left over.
fn share(height: usize, wanted: &[usize]) -> Vec<usize> {
    let mut lines = vec![LEAST_LINES; wanted.len().min(height / LEAST_LINES)];
    for _ in lines.len() * LEAST_LINES..height {
        // The line beyond a panel's last row sets it off from the next.
        let hungry = lines.iter_mut().zip(wanted).filter(|(has, wants)| **has <= **wants);
        if let Some((has, _)) = hungry.min_by_key(|(has, wants)| (**has == **wants, **has)) {
            *has += 1;
        }
    }
    lines
}

/// The widths of the leading columns that fit. Text may be cut, but never a number.
fn fit(columns: &[Column], rows: &[Vec<String>], mut room: usize) -> Vec<usize> {
    let mut widths = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let cells = rows.iter().map(|row| Line::from(row[index].as_str()).width());
        let widest = cells.fold(column.header.len(), usize::max);
        let is_last = index + 1 == columns.len();
        let width = match column.is_number {
            true => widest.max(NUMBER_WIDTH),
            false if is_last || index == 0 => widest.min(room.max(LEAST_TEXT_WIDTH)),
            false => widest,
        };
        let width = if is_last { width } else { width.min(MOST_NAME_WIDTH) };
        if width > room {
            break;
        }
        widths.push(width);
        room = room.saturating_sub(width + COLUMN_GAP);
    }
    widths
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use ratatui::Terminal;
    use ratatui::backend::TestBackend;
    use ratatui::buffer::Buffer;

    use super::*;
    use crate::top::report::panels;
    use crate::top::sample::tests::after;

    fn view() -> View {
        let start = Instant::now();
        let panels = panels(&after(start, 10), Some(&after(start, 8)));
        let title = "fanwire top".to_owned();
        View { title, panels, trouble: None, focus: None, scroll: 0, has_colour: true }
    }

    fn drawn(view: &mut View, width: u16, height: u16) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| view.draw(frame)).unwrap().buffer.clone()
    }

    fn lines(view: &mut View, width: u16, height: u16) -> Vec<String> {
        let buffer = drawn(view, width, height);
        let line = |y| String::from_iter((0..width).map(|x| buffer[(x, y)].symbol()));
        (0..height).map(|y| line(y).trim_end_matches([' ', '─']).to_owned()).collect()
    }

    #[test]
    fn an_ordinary_terminal_has_all_four_tables() {
        let expected = [
            "fanwire top                             q quit  1-4 one table  0 all  j/k scroll",
            "1 Ports",
            "PORT  LINK  RX-PPS  TX-PPS  DROPS/S  RX-BIT/S  TX-BIT/S  ROLE    DEVICE",
            "lan   up      1.5k    6.0k       15     12.0M     48.0M  access  tap:x",
            "up    down       0       0        0         0         0  core    tap:x",
            "",
            "2 Busiest groups",
            "GROUP      SOURCE         PPS   BIT/S  PACKETS",
            "239.1.1.1  198.18.1.2    1.4k   11.2M     7000",
            "239.1.1.2  *               85  680.0k     7000",
            "",
            "3 Drops",
            "REASON        PORT     PPS  PACKETS  MEANING",
            "ttl_expired   lan       15      150  The cause.",
            "no_listeners  lan        0    90000  The cause.",
            "",
            "4 Workers",
            "CORE    LOAD     PPS                          BURST-P99  DEVICES",
            "3      25.0%    1.5k  [|||||               ]     12.3us  tap:x",
            "",
        ];
        assert_eq!(lines(&mut view(), 80, 20), expected);
    }

    #[test]
    fn a_small_terminal_loses_whole_columns_and_says_how_many_rows_there_are() {
        let expected = [
            "fanwire top",
            "1 Ports",
            "PORT  LINK  RX-PPS  TX-PPS",
            "lan   up      1.5k    6.0k",
            "up    down       0       0",
            "2 Busiest groups: 1-1 of 2",
            "GROUP      SOURCE         PPS",
            "239.1.1.1  198.18.1.2    1.4k",
        ];
        assert_eq!(lines(&mut view(), 32, 8), expected);
        assert_eq!(lines(&mut view(), 12, 2), ["Too small. q", "quits."]);
    }

    #[test]
    fn every_size_shows_a_table_or_says_that_it_cannot() {
        let mut view = View { trouble: Some("gone ".repeat(40)), scroll: 9, ..view() };
        for focus in [None, Some(0)] {
            view.focus = focus;
            for (width, height) in (3..50).step_by(2).flat_map(|x| (1..16).map(move |y| (x, y))) {
                let screen = lines(&mut view, width, height).join("\n");
                assert!(screen.contains("PORT") || screen.starts_with("Too"), "{screen}");
            }
            assert!(lines(&mut view, 0, 0).is_empty());
        }
    }

    #[test]
    fn one_table_scrolls_as_far_as_its_last_row() {
        let mut view = View { focus: Some(2), scroll: 50, ..view() };
        let screen = lines(&mut view, 40, 4);
        assert_eq!((screen[1].as_str(), view.scroll), ("3 Drops: 2-2 of 2", 1));
        assert!(screen[3].starts_with("no_listeners"));
    }

    #[test]
    fn only_a_link_that_is_down_and_a_rising_drop_are_red_and_nothing_is_without_colour() {
        let buffer = drawn(&mut view(), 80, 20);
        assert_eq!(Vec::from_iter((0..20).filter(|&y| buffer[(0, y)].fg == Color::Red)), [4, 13]);
        let plain = drawn(&mut View { has_colour: false, ..view() }, 80, 20);
        assert!(plain.content.iter().all(|it| (it.fg, it.bg) == (Color::Reset, Color::Reset)));
    }

    #[test]
    fn hostile_text_is_spelt_out() {
        let mut view = View { trouble: Some("gone\x1b[2J".to_owned()), ..view() };
        view.panels[0].rows[0].cells[0] = "a\x1b[2J\n".to_owned();
        let screen = lines(&mut view, 80, 24).join("\n");
        assert!(screen.contains(r"gone\u{1b}[2J") && screen.contains(r"a\u{1b}[2J\n"), "{screen}");
    }
}
