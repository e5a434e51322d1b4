//! Trains: frames in a row that have one length, and headers that differ only in IP identifications
//! and checksums. All that was decided for the first holds for the rest.

use std::ops::{Deref, Range};
use std::slice;

use fanwire_packet::{PortId, ethernet};

use super::{Door, Frames, Targets};
use crate::{Header, Sink};

/// The longest link header, BIER header and BitString.
const LONGEST_HEADER: usize = 32 + 512;

/// How many of `rest` are in `first`'s train. `alike` is given both frames as if they had no tag, cut
/// to `length`, which is a function so that it stays a constant.
#[inline(never)]
pub(super) fn count_followers(
    door: &Door,
    first: &[u8],
    rest: &[impl Deref<Target = [u8]>],
    length: impl Fn() -> usize,
    alike: impl Fn(&[u8], &[u8]) -> bool,
) -> usize {
    let headers = door.start() - ethernet::HEADER_LEN..;
    let Some(leader) = first.get(headers.clone()).and_then(|it| it.get(..length())) else {
        return 0;
    };
    let follows = |frame: &[u8]| {
        frame.len() == first.len()
            && frame[..4] == first[..4]
            && alike(leader, &frame[headers.clone()][..length()])
    };
    rest.iter().take_while(|frame| follows(frame)).count()
}

/// A quick way to tell that most frames are in no train: whether the next one has the same length,
/// and the same eight bytes at `at`.
#[inline(always)]
pub(super) fn may_lead(first: &[u8], rest: &[impl Deref<Target = [u8]>], at: usize) -> bool {
    rest.first()
        .is_some_and(|next| next.len() == first.len() && next[at..at + 8] == first[at..at + 8])
}

/// The next `count` frames, and the part of each that goes on.
pub(super) struct Train<'a, S: Sink> {
    pub frames: &'a mut Frames<S>,
    pub count: usize,
    pub part: Range<usize>,
}

impl<S: Sink> Train<'_, S> {
    /// For a header of at most 32 bytes and `WORDS` words, and no less than 16 and those words. A
    /// train's headers are put together once.
    #[inline(always)]
    pub(super) fn send_stamped<const WORDS: usize, R, H: Header>(
        self,
        targets: &[R],
        address: impl Fn(&R) -> (PortId, H),
        sink: &mut S,
    ) {
        if self.count == 1 {
            self.send_one(targets, address, sink);
        } else {
            self.stamp::<WORDS, R, H>(targets, address, sink);
        }
    }

    #[inline(always)]
    pub(super) fn send<R, H: Header>(
        self,
        targets: &[R],
        address: impl Fn(&R) -> (PortId, H),
        sink: &mut S,
    ) {
        if self.count == 1 {
            self.send_one(targets, address, sink);
        } else {
            self.send_all(targets, address, sink);
        }
    }

    #[inline(always)]
    fn send_one<R, H: Header>(
        self,
        targets: &[R],
        address: impl Fn(&R) -> (PortId, H),
        sink: &mut S,
    ) {
        if let Some(frame) = self.frames.next() {
            sink.replicate(frame, self.part, targets, address);
        }
    }

    #[inline(never)]
    fn stamp<const WORDS: usize, R, H: Header>(
        self,
        targets: &[R],
        address: impl Fn(&R) -> (PortId, H),
        sink: &mut S,
    ) {
        let (mut stamps, mut scratch) = (Targets::new(), [0; LONGEST_HEADER]);
        for (port, header) in targets.iter().map(address) {
            let bytes = &mut scratch[..header.size()];
            header.write(bytes);
            stamps.push(Stamp::<WORDS>::new(port, bytes));
        }
        self.send_all(&stamps, |stamp| (stamp.port, *stamp), sink);
    }

    #[inline(never)]
    fn send_all<R, H: Header>(
        self,
        targets: &[R],
        address: impl Fn(&R) -> (PortId, H),
        sink: &mut S,
    ) {
        let frames = self.frames.take(self.count);
        // The first loop is compiled without the code for more receivers, and is much the tighter.
        if let [only] = targets {
            for frame in frames {
                sink.replicate(frame, self.part.clone(), slice::from_ref(only), &address);
            }
        } else {
            for frame in frames {
                sink.replicate(frame, self.part.clone(), targets, &address);
            }
        }
    }
}

/// A finished header, in three pieces of fixed sizes. The first two overlap.
#[derive(Clone, Copy)]
struct Stamp<const WORDS: usize> {
    front: [u8; 16],
    middle: [u8; 16],
    back: [[u8; 8]; WORDS],
    /// Where `middle` begins.
    gap: u8,
    port: PortId,
}

impl<const WORDS: usize> Stamp<WORDS> {
    #[inline(always)]
    fn new(port: PortId, header: &[u8]) -> Self {
        let gap = header.len() - 16 - WORDS * 8;
        let mut this =
            Self { front: [0; 16], middle: [0; 16], back: [[0; 8]; WORDS], gap: gap as u8, port };
        this.front.copy_from_slice(&header[..16]);
        this.middle.copy_from_slice(&header[gap..][..16]);
        this.back.as_flattened_mut().copy_from_slice(&header[gap + 16..]);
        this
    }
}

impl<const WORDS: usize> Header for Stamp<WORDS> {
    #[inline(always)]
    fn size(&self) -> usize {
        usize::from(self.gap) + 16 + WORDS * 8
    }

    #[inline(always)]
    fn write(&self, out: &mut [u8]) {
        out[..16].copy_from_slice(&self.front);
        let (middle, back) = out[self.gap.into()..].split_at_mut(16);
        middle.copy_from_slice(&self.middle);
        back.copy_from_slice(self.back.as_flattened());
    }
}
