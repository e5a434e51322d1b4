//! The log of `run` and `controller`, on standard error.

mod limiter;
mod queue;

use std::fmt::{self, Debug};
use std::io;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, SystemTime};

use serde_json::json;
use tracing::Subscriber;
use tracing::field::Field;
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::{Layer, SubscriberExt};

use self::limiter::Limiter;
use self::queue::Queue;
use crate::output::{self, printable};

/// How often allowances are renewed, and what was left out is reported.
const WINDOW: Duration = Duration::from_secs(5);

/// Set once a log has begun.
static FORMAT: OnceLock<Format> = OnceLock::new();

#[derive(clap::Args)]
#[group(id = "log")]
pub struct Args {
    /// The form of the log on standard error
    #[arg(long, value_name = "FORMAT", env = "FANWIRE_LOG_FORMAT", default_value = "text")]
    log_format: Format,
    /// Log more; on a gateway, DPDK's own messages too
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// The time, the level, the message, and then key=value pairs
    Text,
    /// One object on each line
    Json,
}

impl Args {
    /// The log lasts until the result is dropped.
    pub fn start(self) -> anyhow::Result<Log> {
        FORMAT.get_or_init(|| self.log_format);
        let (limiter, queue) = (Limiter::default(), Queue::open(io::stderr())?);
        let has_colour = output::wants_colour(&io::stderr());
        let subscriber = self.subscriber(limiter.clone(), Arc::clone(&queue), has_colour);
        tracing::subscriber::set_global_default(subscriber)?;
        let log = Log { limiter: limiter.clone(), queue: Arc::clone(&queue) };
        thread::Builder::new().name("log-window".into()).spawn(move || {
            loop {
                thread::sleep(WINDOW);
                limiter.end_window();
                queue.report_losses();
            }
        })?;
        Ok(log)
    }

    fn subscriber(self, limiter: Limiter, queue: Arc<Queue>, has_colour: bool) -> impl Subscriber {
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(queue);
        let lines = match self.log_format {
            Format::Text => {
                lines.with_ansi(has_colour).fmt_fields(debug_fn(write_field).delimited(" ")).boxed()
            }
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        let level = if self.verbose { LevelFilter::DEBUG } else { LevelFilter::INFO };
        tracing_subscriber::registry().with(lines).with(limiter).with(level)
    }
}

/// The library's own formatter would let a value begin a line.
fn write_field(line: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> fmt::Result {
    let value = printable(&format!("{value:?}"));
    match field.name() {
        "message" => write!(line, "{value}"),
        name => write!(line, "{name}={value}"),
    }
}

/// Dropping it writes what is queued, and the counts that are still owed.
#[must_use]
pub struct Log {
    limiter: Limiter,
    queue: Arc<Queue>,
}

impl Drop for Log {
    fn drop(&mut self) {
        self.limiter.end_window();
        self.queue.report_losses();
        self.queue.close();
    }
}

/// Says why the command failed. After a log in JSON, that is one more object.
pub fn report_failure(error: &anyhow::Error) {
    let message = format!("{error:#}");
    if FORMAT.get() == Some(&Format::Json) {
        let timestamp = humantime::format_rfc3339_micros(SystemTime::now()).to_string();
        output::note(json!({ "timestamp": timestamp, "level": "ERROR", "message": message }));
    } else {
        let lines = Vec::from_iter(message.lines().map(printable));
        output::note(format_args!("fanwire: {}", lines.join("\n")));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    const HOSTILE: &str = "a\n ERROR b\x1b[2J";

    fn lines_of(log_format: Format, events: impl FnOnce(&Limiter)) -> Vec<String> {
        let (reader, writer) = io::pipe().unwrap();
        let (limiter, queue) = (Limiter::default(), Queue::open(writer).unwrap());
        let args = Args { log_format, verbose: false };
        let subscriber = args.subscriber(limiter.clone(), Arc::clone(&queue), false);
        tracing::subscriber::with_default(subscriber, || events(&limiter));
        queue.close();
        io::read_to_string(reader).unwrap().lines().map(str::to_owned).collect()
    }

    #[test]
    fn a_line_of_text_stays_one_line_whatever_it_is_told() {
        let lines = lines_of(Format::Text, |_| {
            tracing::warn!(port = "lan", name = %HOSTILE, mtu = 1500, "saw {HOSTILE}");
            tracing::debug!("only when verbose");
        });
        let expected =
            r#" WARN saw a\n ERROR b\u{1b}[2J port="lan" name=a\n ERROR b\u{1b}[2J mtu=1500"#;
        assert_eq!(
            Vec::from_iter(lines.iter().map(|it| it.split_once(' ').unwrap().1)),
            [expected]
        );
    }

    #[test]
    fn a_flood_is_cut_and_counted_once_and_hides_no_other_line() {
        let flood = |count| (0..count).for_each(|number| tracing::warn!(number, "noisy"));
        let lines = lines_of(Format::Json, |limiter| {
            flood(57);
            tracing::info!(name = HOSTILE, "rare");
            limiter.end_window();
            flood(1);
            limiter.end_window();
        });
        let lines = Vec::from_iter(lines.iter().map(|line| line.parse::<Value>().unwrap()));
        let [.., last_allowed, rare, count, renewed] = &lines[..] else { panic!("{lines:?}") };
        assert_eq!((lines.len(), &last_allowed["number"]), (53, &json!(49)));
        assert_eq!(rare["name"], HOSTILE);
        assert_eq!((&count["suppressed"], &count["last"]), (&json!(7), &json!("noisy number=56")));
        assert_eq!(renewed["message"], "noisy");
    }
}
