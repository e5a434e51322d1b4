//! The full-screen session. Samples, keys and signals each have a thread, so that `q` works even
//! while a gateway does not answer.

use std::io;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use fanwire_api::{Client, ClientError};
use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, KeyCode, KeyEvent, KeyModifiers};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::report;
use super::sample::Sample;
use super::view::View;
use crate::output;

/// How late a sample may be before the screen says so.
const PATIENCE: Duration = Duration::from_secs(2);
const REDRAW: Duration = Duration::from_secs(1);

enum Event {
    Sampled(Result<Sample, ClientError>),
    Focus(Option<usize>),
    Scroll(isize),
    Redraw,
    Quit,
}

pub fn run(socket: &Path, first: Sample, interval: Duration) -> Result<()> {
    let (events, inbox) = mpsc::sync_channel(16);
    watch_signals(events.clone())?;
    let mut screen = ratatui::try_init()?;
    watch_keys(events.clone());
    watch_gateway(Client::new(socket), interval, events);
    let title = format!("fanwire top: {}", socket.file_stem().unwrap_or_default().display());
    let outcome = follow(&mut screen, &inbox, title, first, interval);
    ratatui::try_restore()?;
    outcome
}

fn follow(
    screen: &mut DefaultTerminal,
    inbox: &Receiver<Event>,
    title: String,
    mut latest: Sample,
    interval: Duration,
) -> Result<()> {
    let mut view = View {
        title,
        panels: report::panels(&latest, None),
        trouble: None,
        focus: None,
        scroll: 0,
        has_colour: output::wants_colour(&io::stdout()),
    };
    let mut failure = None;
    loop {
        let age = latest.taken.elapsed();
        view.trouble = (failure.is_some() || age > interval + PATIENCE).then(|| {
            let cause = failure.as_ref().map(|failure| format!(": {failure}")).unwrap_or_default();
            format!("No answer for {} s, still trying{cause}", age.as_secs())
        });
        screen.draw(|frame| view.draw(frame))?;
        match inbox.recv_timeout(REDRAW).unwrap_or(Event::Redraw) {
            Event::Sampled(Ok(sample)) => {
                // What comes back may be a new process, whatever its counters say.
                let earlier = failure.take().is_none().then_some(&latest);
                view.panels = report::panels(&sample, earlier);
                latest = sample;
            }
            Event::Sampled(Err(error)) => {
                view.panels = report::panels(&latest, None);
                failure = Some(error);
            }
            Event::Focus(focus) => (view.focus, view.scroll) = (focus, 0),
            Event::Scroll(rows) => view.scroll = view.scroll.saturating_add_signed(rows),
            Event::Redraw => {}
            Event::Quit => return Ok(()),
        }
    }
}

fn watch_gateway(client: Client, interval: Duration, events: SyncSender<Event>) {
    thread::spawn(move || {
        thread::sleep(interval);
        while events.send(Event::Sampled(Sample::take(&client))).is_ok() {
            thread::sleep(interval);
        }
    });
}

/// SIGHUP keeps its default, since then there is no terminal to put back.
fn watch_signals(events: SyncSender<Event>) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    thread::spawn(move || signals.forever().try_for_each(|_| events.send(Event::Quit).ok()));
    Ok(())
}

fn watch_keys(events: SyncSender<Event>) {
    thread::spawn(move || {
        while let Ok(input) = event::read() {
            // Among the other inputs is a change of size.
            events.send(input.as_key_press_event().map_or(Event::Redraw, meaning)).ok()?;
        }
        events.send(Event::Quit).ok()
    });
}

fn meaning(key: KeyEvent) -> Event {
    match key.code {
        KeyCode::Char('q') => Event::Quit,
        KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => Event::Quit,
        KeyCode::Char('0') | KeyCode::Esc => Event::Focus(None),
        KeyCode::Char(digit @ '1'..='4') => Event::Focus(Some(digit as usize - '1' as usize)),
        KeyCode::Char('j') | KeyCode::Down => Event::Scroll(1),
        KeyCode::Char('k') | KeyCode::Up => Event::Scroll(-1),
        _ => Event::Redraw,
    }
}
