//! A sink that writes everything down.

use std::ops::Range;

use fanwire_packet::{DropReason, PortId};

use crate::{CounterIndex, Header, Sink, Subject, Traffic};

#[derive(Debug, Default)]
pub struct Recorder {
    pub sent: Vec<(PortId, Vec<u8>)>,
    pub drops: Vec<(PortId, DropReason)>,
    pub control: Vec<(PortId, Subject, Vec<u8>)>,
    pub counted: Vec<(CounterIndex, usize)>,
    /// One for each run of frames that were counted together.
    pub received: Vec<(PortId, Traffic)>,
    /// What [`Sink::turn`] answers.
    pub turn: usize,
    /// What [`Sink::now`] answers.
    pub now: u64,
}

impl Sink for Recorder {
    type Frame = Vec<u8>;
    type Payload = Vec<u8>;

    fn payload(&mut self, frame: Vec<u8>, part: Range<usize>) -> Vec<u8> {
        frame[part].to_vec()
    }

    fn emit(&mut self, port: PortId, header: &impl Header, payload: &mut Vec<u8>, last: bool) {
        self.emit_bytes(port, header, payload);
        if last {
            // As a worker's buffer would be gone.
            payload.clear();
        }
    }

    fn emit_bytes(&mut self, port: PortId, header: &impl Header, bytes: &[u8]) {
        let mut frame = vec![0; header.size()];
        header.write(&mut frame);
        frame.extend_from_slice(bytes);
        self.sent.push((port, frame));
    }

    fn release(&mut self, _: Vec<u8>) {}

    fn discard(&mut self, _: Vec<u8>) {}

    fn to_control(&mut self, port: PortId, subject: Subject, frame: Vec<u8>) {
        self.control.push((port, subject, frame));
    }

    fn report(&mut self, port: PortId, subject: Subject, _: u64, packet: &[u8]) -> bool {
        self.control.push((port, subject, packet.to_vec()));
        true
    }

    fn count_received(&mut self, port: PortId, bytes: usize) {
        self.count_all_received(port, 1, bytes);
    }

    fn count_all_received(&mut self, port: PortId, frames: usize, bytes: usize) {
        self.received.push((port, Traffic { packets: frames as u64, bytes: bytes as u64 }));
    }

    fn count_flow(&mut self, counter: CounterIndex, bytes: usize) {
        self.counted.push((counter, bytes));
    }

    fn count_drop(&mut self, port: PortId, reason: DropReason) {
        self.drops.push((port, reason));
    }

    fn now(&self) -> u64 {
        self.now
    }

    fn turn(&self) -> usize {
        self.turn
    }
}
