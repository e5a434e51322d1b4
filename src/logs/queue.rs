//! A thread of its own writes the log, so a reader that stalls never holds up the control thread.

use std::io::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

const QUEUED_LINES: usize = 4096;
const MAX_LINE_BYTES: usize = 16 << 10;
/// How long the end of the process waits for a stalled reader.
const LAST_WAIT: Duration = Duration::from_secs(2);

pub struct Queue {
    writer: Mutex<Option<WriterThread>>,
    lost: AtomicU64,
    reported: AtomicU64,
}

struct WriterThread {
    lines: SyncSender<Vec<u8>>,
    /// It speaks by closing.
    ended: Receiver<()>,
}

impl Queue {
    pub fn open(mut out: impl Write + Send + 'static) -> io::Result<Arc<Self>> {
        let (lines, queued) = mpsc::sync_channel::<Vec<u8>>(QUEUED_LINES);
        let (running, ended) = mpsc::channel();
        thread::Builder::new().name("log".into()).spawn(move || {
            // Losing the log's reader is no reason to stop forwarding.
            queued.iter().for_each(|line| drop(out.write_all(&line)));
            drop(running);
        })?;
        let writer = Mutex::new(Some(WriterThread { lines, ended }));
        Ok(Arc::new(Self { writer, lost: 0.into(), reported: 0.into() }))
    }

    /// If this line is lost too, the total changes, and so it is tried again.
    pub fn report_losses(&self) {
        let total = self.lost.load(Relaxed);
        if self.reported.swap(total, Relaxed) != total {
            tracing::warn!(total, "log lines were lost");
        }
    }

    /// Waits for the queued lines to be written, and takes no more.
    pub fn close(&self) {
        let Some(WriterThread { lines, ended }) = self.writer().take() else { return };
        drop(lines);
        let _ = ended.recv_timeout(LAST_WAIT);
    }

    fn writer(&self) -> MutexGuard<'_, Option<WriterThread>> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The formatter writes each line with one call.
impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let is_queued = line.len() <= MAX_LINE_BYTES
            && self.writer().as_ref().is_some_and(|it| it.lines.try_send(line.into()).is_ok());
        self.lost.fetch_add(u64::from(!is_queued), Relaxed);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_reader_blocks_nobody_and_every_line_is_written_or_counted() {
        const LINES: u64 = 20_000;
        let (reader, writer) = io::pipe().unwrap();
        let queue = Queue::open(writer).unwrap();
        // Nobody reads yet, and this is far more than a pipe holds.
        (0..LINES).for_each(|n| (&*queue).write_all(format!("{n:999}\n").as_bytes()).unwrap());
        let reading = thread::spawn(|| io::read_to_string(reader).unwrap());
        queue.close();

        let written = reading.join().unwrap().lines().count() as u64;
        assert_eq!(written + queue.lost.load(Relaxed), LINES);
        assert!((QUEUED_LINES as u64..LINES).contains(&written));
    }
}
