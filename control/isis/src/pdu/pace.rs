//! How fast a router takes LSPs, as its hellos say (RFC 9681 §4).

use super::{Hello, Tlvs, code, put_tlv};

const BURST_SIZE: u8 = 1;
const TRANSMISSION_INTERVAL: u8 = 2;
const MICROS_PER_SECOND: u32 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    pub burst: u32,
    pub per_second: u32,
}

impl Pace {
    /// What we take, and the most that we send.
    pub const OWN: Self = Self { burst: 64, per_second: 5_000 };
    /// For a router that does not say: one LSP every 33 ms (RFC 9681 §1).
    pub const CLASSIC: Self = Self { burst: 10, per_second: 30 };

    pub fn of(hello: &Hello<'_>) -> Self {
        let parameter = |wanted| {
            let parts = hello.tlvs.values(code::FLOODING_PARAMETERS);
            let value = parts.flat_map(|part| Tlvs::new(part).values(wanted)).next()?;
            Some(u32::from_be_bytes(value.try_into().ok()?).max(1))
        };
        let per_second = parameter(TRANSMISSION_INTERVAL).map(|micros| MICROS_PER_SECOND / micros);
        let theirs = Self {
            burst: parameter(BURST_SIZE).unwrap_or(Self::CLASSIC.burst),
            per_second: per_second.unwrap_or(Self::CLASSIC.per_second).max(1),
        };
        theirs.slower(Self::OWN)
    }

    pub fn slower(self, other: Self) -> Self {
        Self {
            burst: self.burst.min(other.burst),
            per_second: self.per_second.min(other.per_second),
        }
    }

    pub(super) fn encode(self, out: &mut Vec<u8>) {
        let interval = MICROS_PER_SECOND / self.per_second;
        put_tlv(out, code::FLOODING_PARAMETERS, |out| {
            put_tlv(out, BURST_SIZE, |out| out.extend(self.burst.to_be_bytes()));
            put_tlv(out, TRANSMISSION_INTERVAL, |out| out.extend(interval.to_be_bytes()));
        });
    }
}
