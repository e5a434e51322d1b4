//! `fanwire capture`, on the service thread: from a tap to pcapng on the client's socket.

use std::borrow::Cow;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fanwire_api::{CaptureRequest, Direction};
use fanwire_config::Gateway;
use fanwire_packet::PortId;
use fanwire_workers::{Capture, CaptureFilter, Event, MAX_CAPTURES, Record, Taps};
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption,
};
use pcap_file::pcapng::blocks::interface_statistics::{
    InterfaceStatisticsBlock, InterfaceStatisticsOption,
};
use pcap_file::{DataLink, PcapResult};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::task;
use tokio::time::{sleep, timeout};

/// Workers wake no one for a capture, since that would cost them a system call.
const POLL_EVERY: Duration = Duration::from_millis(2);
/// After this, a client that takes nothing loses its tap.
const LONGEST_STALL: Duration = Duration::from_secs(30);
const RECORDS_PER_WRITE: u64 = 256;
/// The direction bits of `epb_flags`.
const INBOUND: u32 = 1;
const OUTBOUND: u32 = 2;
const NANOSECONDS: u8 = 9;

pub(crate) fn start(
    taps: &Arc<Taps>,
    config: &Gateway,
    request: &CaptureRequest,
) -> Result<Capture, String> {
    let names = Vec::from_iter(config.ports.iter().map(|port| port.name.as_str()));
    let Some(port) = names.iter().position(|name| *name == request.port) else {
        return Err(format!("it has no port {:?}, only {}", request.port, names.join(", ")));
    };
    let wants = |direction| request.directions.contains(&direction);
    let filter = CaptureFilter {
        port: PortId(port as u16),
        group: request.group,
        received: wants(Direction::In),
        sent: wants(Direction::Out),
        dropped: wants(Direction::Drop),
    };
    taps.start(filter).ok_or(format!("{MAX_CAPTURES} captures are running already; end one"))
}

/// Until the count is reached, or the client closes its side. The last block counts what was missed.
pub(crate) async fn stream(
    capture: Capture,
    request: &CaptureRequest,
    mut client: UnixStream,
) -> io::Result<()> {
    let mut file = begin(&request.port).map_err(io::Error::other)?;
    let (mut left, mut is_stopped) = (request.count.unwrap_or(u64::MAX), false);
    let mut missed_before_last = 0;
    while left > 0 {
        let mut outcome = Ok(0);
        let taken = capture.read(left.min(RECORDS_PER_WRITE) as usize, |record| {
            missed_before_last = record.missed_before;
            if outcome.is_ok() {
                outcome = file.write_pcapng_block(block(record));
            }
        });
        outcome.map_err(io::Error::other)?;
        left -= taken as u64;
        send(&mut client, file.get_ref(), LONGEST_STALL).await?;
        file.get_mut().clear();
        match taken {
            0 if is_stopped => break,
            0 => sleep(POLL_EVERY).await,
            _ => task::yield_now().await,
        }
        if !is_stopped && has_closed(&client) {
            capture.stop();
            is_stopped = true;
        }
    }
    // Frames that came after the last one asked for were not missed.
    let missed = if left == 0 { missed_before_last } else { capture.missed() };
    drop(capture);
    file.write_pcapng_block(statistics(missed)).map_err(io::Error::other)?;
    send(&mut client, file.get_ref(), LONGEST_STALL).await
}

/// A client has nothing more to say, so a byte counts as closing too.
fn has_closed(client: &UnixStream) -> bool {
    !client.try_read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
}

/// A slow client may take any time, as long as it takes something within each `patience`.
async fn send(client: &mut UnixStream, mut bytes: &[u8], patience: Duration) -> io::Result<()> {
    while !bytes.is_empty() {
        timeout(patience, client.write_buf(&mut bytes)).await??;
    }
    Ok(())
}

fn begin(port: &str) -> PcapResult<PcapNgWriter<Vec<u8>>> {
    let mut file = PcapNgWriter::new(Vec::new())?;
    let options = vec![
        InterfaceDescriptionOption::IfName(port.into()),
        InterfaceDescriptionOption::IfTsResol(NANOSECONDS),
    ];
    let interface = InterfaceDescriptionBlock { linktype: DataLink::ETHERNET, snaplen: 0, options };
    file.write_pcapng_block(interface)?;
    Ok(file)
}

fn block(record: &Record) -> EnhancedPacketBlock<'_> {
    let note = match record.event {
        Event::Received => EnhancedPacketOption::Flags(INBOUND),
        Event::Sent => EnhancedPacketOption::Flags(OUTBOUND),
        Event::Dropped(reason) => {
            EnhancedPacketOption::Comment(format!("dropped: {reason}. {}", reason.help()).into())
        }
    };
    EnhancedPacketBlock {
        interface_id: 0,
        timestamp: since_1970(record.time),
        original_len: record.length as u32,
        data: Cow::Borrowed(&record.bytes),
        options: vec![note],
    }
}

fn statistics(missed: u64) -> InterfaceStatisticsBlock<'static> {
    let now = since_1970(SystemTime::now()).as_nanos() as u64;
    InterfaceStatisticsBlock {
        interface_id: 0,
        // Two words, of which the high one comes first even in a little-endian file.
        timestamp: if cfg!(target_endian = "little") { now.rotate_left(32) } else { now },
        options: vec![InterfaceStatisticsOption::IsbOsDrop(missed)],
    }
}

fn since_1970(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_client_that_takes_nothing_is_given_up() {
        let (mut client, _stalled) = UnixStream::pair().unwrap();
        let sent = send(&mut client, &vec![0; 16 << 20], Duration::from_millis(1)).await;
        assert_eq!(sent.unwrap_err().kind(), io::ErrorKind::TimedOut);
    }
}
