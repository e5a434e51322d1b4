//! Trains: frames in a row that have one length, and headers that differ only in IP identifications
//! and checksums. All that was decided for the first holds for the rest.

use std::ops::{Deref, Range};
use std::slice;

use fanwire_packet::{PortId, ethernet};

use super::stamp::Stamp;
use super::{Door, Frames, Targets};
use crate::{Header, Sink};

/// Fewer frames gain less than they lose by waiting alone for their flow.
const SHORTEST: usize = 12;

/// How many frames at the front make a train, or else 1.
///
/// `like` is given the first, and makes the test for the others. Both see a frame as if it had no
/// tag, cut to `headers_len`, which is a function so that it stays a constant.
#[inline(never)]
pub(super) fn length<'f, Follows: Fn(&[u8]) -> bool>(
    door: &Door,
    frames: &'f [impl Deref<Target = [u8]>],
    headers_len: impl Fn() -> usize,
    like: impl FnOnce(&'f [u8]) -> Follows,
) -> usize {
    let Some([first, others @ ..]) = Some(frames).filter(|it| it.len() >= SHORTEST) else {
        return 1;
    };
    let (first, tag) = (&**first, door.start() - ethernet::HEADER_LEN);
    let Some(follows) = first.get(tag..tag + headers_len()).map(like) else { return 1 };
    let mut length = 1;
    for frame in others {
        let frame = &**frame;
        if frame.len() != first.len()
            || frame[..4] != first[..4]
            || !follows(&frame[tag..tag + headers_len()])
        {
            break;
        }
        length += 1;
    }
    if length < SHORTEST { 1 } else { length }
}

/// The next `length` frames, and the part of each that goes on.
pub(super) struct Train<'a, S: Sink> {
    pub frames: &'a mut Frames<S>,
    pub length: usize,
    pub part: Range<usize>,
}

impl<S: Sink> Train<'_, S> {
    /// For headers that fit a [`Stamp`].
    #[inline(never)]
    pub(super) fn send_stamped<const WORDS: usize, R, H: Header>(
        self,
        targets: &[R],
        address: impl Fn(&R) -> (PortId, H),
        sink: &mut S,
    ) {
        let mut stamps = Targets::new();
        stamps.extend(targets.iter().map(address).map(Stamp::<WORDS>::new));
        self.send(&stamps, |stamp| (stamp.port, *stamp), sink);
    }

    #[inline(never)]
    pub(super) fn send<R: Copy, H: Header>(
        self,
        targets: &[R],
        address: impl Fn(&R) -> (PortId, H),
        sink: &mut S,
    ) {
        let frames = self.frames.take(self.length);
        // The first loop is compiled without the code for more receivers, and is much the tighter.
        if let [only] = *targets {
            for frame in frames {
                sink.replicate(frame, self.part.clone(), slice::from_ref(&only), &address);
            }
        } else {
            for frame in frames {
                sink.replicate(frame, self.part.clone(), targets, &address);
            }
        }
    }
}
