//! Signing and checking PDUs with HMAC-MD5 (RFC 5304) or HMAC-SHA (RFC 5310).

use std::fmt;
use std::ops::Range;

pub use fanwire_packet::hmac::Algorithm;
use hmac::digest::Digest;
use hmac::digest::core_api::BlockSizeUser;
use hmac::{Mac, SimpleHmac};
use subtle::ConstantTimeEq;

use super::lsp::{CHECKSUM_OFFSET, LIFETIME_OFFSET};
use super::{
    COMMON_HEADER_LEN, Header, L1_LAN_HELLO, L1_LSP, L2_LAN_HELLO, L2_LSP, Lsp, P2P_HELLO, Pdu,
    TLV_HEADER_LEN, code, end_pdu, hello, put_tlv, set_lsp_checksum, set_u16,
};

/// The TLV with a key ID and the longest digest.
pub const MAX_SIGNATURE_LEN: usize = TLV_HEADER_LEN + 3 + 64;

const TYPE_HMAC_MD5: u8 = 54;
const TYPE_GENERIC: u8 = 3;
/// Stands in for an HMAC-SHA digest while it is worked out (RFC 5310 §3.3).
const APAD: [u8; 4] = [0x87, 0x8f, 0xe1, 0xf3];
/// RFC 6233 §3, and IANA's registry.
const ALLOWED_IN_PURGES: [u8; 4] =
    [code::INSTANCE, code::AUTHENTICATION, code::FINGERPRINT, code::HOSTNAME];

#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    /// HMAC-MD5 does not send it.
    pub id: u16,
    pub algorithm: Algorithm,
    pub secret: Vec<u8>,
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "key {} ({:?})", self.id, self.algorithm)
    }
}

/// Each message follows the name of a PDU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("is not signed")]
    Unsigned,
    #[error("has a kind of authentication for which there is no key here")]
    OtherKind,
    #[error("is signed with key {0}, and no key here has that id and algorithm")]
    UnknownKey(u16),
    #[error("is signed with another secret")]
    WrongSecret,
    #[error("is a purge that still has its contents")]
    PurgeWithContents,
}

impl Key {
    /// What precedes the digest in the TLV.
    fn label(&self) -> Vec<u8> {
        match self.algorithm {
            Algorithm::Md5 => vec![TYPE_HMAC_MD5],
            _ => [&[TYPE_GENERIC][..], &self.id.to_be_bytes()].concat(),
        }
    }

    fn digest_len(&self) -> usize {
        match self.algorithm {
            Algorithm::Md5 => 16,
            Algorithm::Sha1 => 20,
            Algorithm::Sha224 => 28,
            Algorithm::Sha256 => 32,
            Algorithm::Sha384 => 48,
            Algorithm::Sha512 => 64,
        }
    }

    /// The digest that belongs at `place` in a whole PDU.
    fn digest(&self, pdu: &[u8], place: Range<usize>, is_lsp: bool) -> Vec<u8> {
        let mut text = pdu.to_vec();
        let filler = if self.algorithm == Algorithm::Md5 { [0; 4] } else { APAD };
        text[place].as_chunks_mut().0.fill(filler);
        if is_lsp {
            set_u16(&mut text, LIFETIME_OFFSET, 0);
            set_u16(&mut text, CHECKSUM_OFFSET, 0);
        }
        match self.algorithm {
            Algorithm::Md5 => hmac::<md5::Md5>(&self.secret, &text),
            Algorithm::Sha1 => hmac_sha::<sha1::Sha1>(&self.secret, &text),
            Algorithm::Sha224 => hmac_sha::<sha2::Sha224>(&self.secret, &text),
            Algorithm::Sha256 => hmac_sha::<sha2::Sha256>(&self.secret, &text),
            Algorithm::Sha384 => hmac_sha::<sha2::Sha384>(&self.secret, &text),
            Algorithm::Sha512 => hmac_sha::<sha2::Sha512>(&self.secret, &text),
        }
    }
}

fn hmac<D: Digest + BlockSizeUser>(secret: &[u8], text: &[u8]) -> Vec<u8> {
    let mac = SimpleHmac::<D>::new_from_slice(secret).expect("HMAC takes a key of any length");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}

/// Unlike plain HMAC, RFC 5310 §3.3 hashes a secret as soon as it is longer than the digest.
fn hmac_sha<D: Digest + BlockSizeUser>(secret: &[u8], text: &[u8]) -> Vec<u8> {
    if secret.len() > <D as Digest>::output_size() {
        return hmac::<D>(&D::digest(secret), text);
    }
    hmac::<D>(secret, text)
}

/// What [`sign`] adds.
pub fn signature_len(keys: &[Key]) -> usize {
    keys.first().map_or(0, |key| TLV_HEADER_LEN + key.label().len() + key.digest_len())
}

/// Signs a PDU of ours with the first key, if there is one. The TLV goes before all others.
pub fn sign(keys: &[Key], mut pdu: Vec<u8>) -> Vec<u8> {
    let (Some(key), Some(Header { pdu_type, len: start, .. })) =
        (keys.first(), Header::parse(&pdu))
    else {
        return pdu;
    };
    let mut tlv = Vec::new();
    put_tlv(&mut tlv, code::AUTHENTICATION, |out| {
        out.extend(key.label());
        out.resize(out.len() + key.digest_len(), 0);
    });
    let end = start + tlv.len();
    pdu.splice(start..start, tlv);
    let is_hello = matches!(pdu_type, L1_LAN_HELLO | L2_LAN_HELLO | P2P_HELLO);
    let mut pdu = end_pdu(pdu, if is_hello { hello::LENGTH_OFFSET } else { COMMON_HEADER_LEN });
    let (place, is_lsp) = (end - key.digest_len()..end, matches!(pdu_type, L1_LSP | L2_LSP));
    let digest = key.digest(&pdu, place.clone(), is_lsp);
    pdu[place].copy_from_slice(&digest);
    if is_lsp && Lsp::trusted(&pdu).is_some_and(|lsp| !lsp.summary.is_purge()) {
        set_lsp_checksum(&mut pdu);
    }
    pdu
}

/// Passes a PDU, decoded from `bytes`, that any of the keys has signed. With no keys all pass.
pub fn verify(keys: &[Key], pdu: &Pdu<'_>, bytes: &[u8]) -> Result<(), Refusal> {
    if keys.is_empty() {
        return Ok(());
    }
    let mut len = Header::parse(bytes).ok_or(Refusal::Unsigned)?.len;
    let mut signature = None;
    for tlv in pdu.tlvs() {
        len += TLV_HEADER_LEN + tlv.value.len();
        if tlv.code == code::AUTHENTICATION {
            signature.get_or_insert((tlv.value, len));
        }
    }
    let (value, end) = signature.ok_or(Refusal::Unsigned)?;
    let mut refusal = match *value {
        [TYPE_GENERIC, high, low, ..] => Refusal::UnknownKey(u16::from_be_bytes([high, low])),
        _ => Refusal::OtherKind,
    };
    for key in keys {
        let theirs = value.strip_prefix(&key.label()[..]);
        let Some(theirs) = theirs.filter(|it| it.len() == key.digest_len()) else { continue };
        let ours = key.digest(&bytes[..len], end - theirs.len()..end, matches!(pdu, Pdu::Lsp(_)));
        if ours.ct_eq(theirs).into() {
            return check_purge(pdu);
        }
        refusal = Refusal::WrongSecret;
    }
    Err(refusal)
}

/// No signature covers the lifetime, so anyone could make a purge of a live LSP (RFC 5304 §2).
fn check_purge(pdu: &Pdu<'_>) -> Result<(), Refusal> {
    let is_purge = matches!(pdu, Pdu::Lsp(lsp) if lsp.summary.is_purge());
    // No live LSP may name a purge's originator.
    let was_made_as_one = || {
        pdu.tlvs().any(|tlv| tlv.code == code::PURGE_ORIGINATOR)
            || pdu.tlvs().all(|tlv| ALLOWED_IN_PURGES.contains(&tlv.code))
    };
    if is_purge && !was_made_as_one() { Err(Refusal::PurgeWithContents) } else { Ok(()) }
}
