//! Damaged PDUs of every kind, given to an engine that has an adjacency.

use std::collections::{BTreeMap, BTreeSet};

use fanwire_captures::{read, shared};
use fanwire_isis::pdu::{Pdu, set_lsp_checksum};
use fanwire_packet::DropReason;

use crate::captures::{CAPTURES, own_pdus};
use crate::network::ms;
use crate::peer::Peer;

/// One PDU of each type and length. Ours are the neighbour's, so that the engine takes them in.
fn samples() -> Vec<Vec<u8>> {
    let own = own_pdus().into_iter().filter(|sent| (sent.from, sent.port.0) == (1, 0));
    let mut pdus: Vec<_> = own.map(|sent| sent.pdu).collect();
    for (name, _, link_header_len) in CAPTURES {
        let Some(path) = shared(name) else { break };
        pdus.extend(read(path).into_iter().map(|record| record.frame[link_header_len..].to_vec()));
    }
    pdus.retain(|pdu| Pdu::decode(pdu).is_ok());
    let distinct: BTreeMap<_, _> = pdus.into_iter().map(|pdu| ((pdu[4], pdu.len()), pdu)).collect();
    distinct.into_values().collect()
}

#[test]
fn every_truncation_is_malformed() {
    let mut peer = Peer::adjacent();
    for pdu in samples() {
        let is_hello = matches!(Pdu::decode(&pdu), Ok(Pdu::Hello(_)));
        let at = if is_hello { 17 } else { 8 };
        for len in 0..u16::from_be_bytes([pdu[at], pdu[at + 1]]) {
            assert_eq!(peer.send(&pdu[..len.into()]), Err(DropReason::IsisMalformed));
        }
    }
}

#[test]
fn corruption_is_named_or_absorbed() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut outcomes = BTreeSet::new();
    for sample in samples() {
        let is_lsp = matches!(Pdu::decode(&sample), Ok(Pdu::Lsp(_)));
        let mut peer = Peer::adjacent();
        for sequence in 10..610_u32 {
            let mut pdu = sample.clone();
            if is_lsp {
                pdu[20..24].copy_from_slice(&sequence.to_be_bytes());
            }
            for _ in 0..rng.usize(1..5) {
                // Half of the damage falls near the front, where the structure is.
                let reach = if rng.bool() { pdu.len().min(100) } else { pdu.len() };
                pdu[rng.usize(..reach)] = [0, 0xff, rng.u8(..), rng.u8(..40)][rng.usize(..4)];
            }
            if is_lsp && rng.u8(..4) > 0 {
                set_lsp_checksum(&mut pdu);
            }
            outcomes.insert(peer.send(&pdu));
            peer.wait(ms(60));
            if sequence % 50 == 0 {
                assert!(!peer.isis.database(peer.now).is_empty());
                peer = Peer::adjacent();
            }
        }
    }
    use DropReason::{IsisChecksum, IsisMalformed, IsisMismatch, IsisNoAdjacency};
    let named = [IsisMalformed, IsisChecksum, IsisMismatch, IsisNoAdjacency].map(Err);
    assert_eq!(outcomes, named.into_iter().chain([Ok(())]).collect());
}
