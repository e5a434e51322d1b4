//! Complete and partial sequence number PDUs (ISO 10589 §9.10 to §9.13).

use std::ops::RangeInclusive;

use super::{
    COMMON_HEADER_LEN, Header, L1_CSNP, L1_PSNP, L2_CSNP, L2_PSNP, Level, LspSummary, Reader,
    TLV_HEADER_LEN, Tlvs, begin_pdu, code, end_pdu, put_tlv,
};
use crate::{LspId, NodeId, SystemId};

const CSNP_HEADER_LEN: usize = 33;
const PSNP_HEADER_LEN: usize = 17;
const ENTRIES_PER_TLV: usize = 15;

#[derive(Clone, Debug)]
pub struct Snp<'a> {
    pub level: Level,
    pub source: NodeId,
    /// A CSNP lists every LSP that its sender has in this range. A PSNP has no range.
    pub range: Option<RangeInclusive<LspId>>,
    pub tlvs: Tlvs<'a>,
}

impl<'a> Snp<'a> {
    pub(super) fn parse(mut header: Header<'a>, level: Level) -> Option<Self> {
        let fields = &mut header.fields;
        let (pdu_len, source) = (fields.u16()?, fields.node_id()?);
        let range = match header.pdu_type {
            L1_CSNP | L2_CSNP => Some(fields.lsp_id()?..=fields.lsp_id()?),
            _ => None,
        };
        let tlvs = header.finish(pdu_len)?;
        let is_sound = !range.as_ref().is_some_and(RangeInclusive::is_empty)
            && tlvs.values(code::LSP_ENTRIES).all(|value| value.len() % LspSummary::LEN == 0);
        is_sound.then_some(Self { level, source, range, tlvs })
    }

    pub fn entries(&self) -> impl Iterator<Item = LspSummary> + use<'a> {
        self.tlvs.values(code::LSP_ENTRIES).flat_map(|value| Reader(value).items(LspSummary::read))
    }
}

/// How many entries fit in either kind of PDU.
pub fn snp_capacity(max_pdu_len: usize) -> usize {
    let room = max_pdu_len.saturating_sub(CSNP_HEADER_LEN);
    let tlvs = room.div_ceil(TLV_HEADER_LEN + ENTRIES_PER_TLV * LspSummary::LEN);
    (room.saturating_sub(tlvs * TLV_HEADER_LEN) / LspSummary::LEN).max(1)
}

/// A CSNP if there is a range, and otherwise a PSNP.
pub fn encode_snp(
    level: Level,
    source: SystemId,
    range: Option<RangeInclusive<LspId>>,
    entries: &[LspSummary],
) -> Vec<u8> {
    let mut pdu = match range {
        Some(_) => begin_pdu(level.choose(L1_CSNP, L2_CSNP), CSNP_HEADER_LEN),
        None => begin_pdu(level.choose(L1_PSNP, L2_PSNP), PSNP_HEADER_LEN),
    };
    pdu.extend([0, 0]);
    pdu.extend(source.0);
    pdu.push(0);
    if let Some(range) = range {
        pdu.extend(range.start().to_bytes());
        pdu.extend(range.end().to_bytes());
    }
    for entries in entries.chunks(ENTRIES_PER_TLV) {
        put_tlv(&mut pdu, code::LSP_ENTRIES, |out| entries.iter().for_each(|lsp| lsp.encode(out)));
    }
    end_pdu(pdu, COMMON_HEADER_LEN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_csnp_fits_the_link() {
        let entry = LspSummary { lifetime: 1, id: LspId::FIRST, sequence: 1, checksum: 1 };
        for len in 64..=1497 {
            let entries = vec![entry; snp_capacity(len)];
            let csnp = encode_snp(
                Level::Two,
                SystemId([1; 6]),
                Some(LspId::FIRST..=LspId::LAST),
                &entries,
            );
            assert!(csnp.len() <= len, "{len}");
        }
        assert_eq!(snp_capacity(1492), 90);
    }
}
