//! HMAC-MD5, which is all that FRR has.

use std::fs;

use anyhow::Result;
use fanwire_api::views::{Alarm, Neighbor};
use fanwire_lab::Lab;
use fanwire_packet::DropReason;
use tempfile::NamedTempFile;

use super::daemon::{Frr, Settings};
use super::{beside_frr, wait_for_agreement};
use crate::reload::reload_with;
use crate::support::{FANWIRE, assert_contains};

const SIGNED: Settings = Settings {
    on_interfaces: "isis network point-to-point\nisis password md5 sesame",
    on_router: "domain-password md5 sesame authenticate snp validate",
    ..Settings::DEFAULT
};

/// The file, and the keys of `isis` that name it.
fn key_file(secret: &str) -> Result<(NamedTempFile, String)> {
    let file = NamedTempFile::new()?;
    fs::write(&file, secret)?;
    let key = format!("{{id: 1, algorithm: hmac-md5, file: {:?}}}", file.path());
    Ok((file, format!("authentication: {{keys: [{key}]}}")))
}

#[test]
fn a_wrong_key_forms_no_adjacency_until_a_reload_brings_the_right_one() -> Result<()> {
    let (file, isis) = key_file("barley\n")?;
    let lab = Lab::start(FANWIRE, &beside_frr(1600, "", &isis))?;
    let (west, frr) = (lab.gateway("west"), Frr::start(&lab, "frr", SIGNED)?);
    lab.wait_until("west has refused two hellos", || {
        Ok(west.drops(DropReason::IsisAuthentication)? >= 2)
    })?;
    let alarms = west.show::<Alarm>()?;
    assert_eq!(alarms[0].name, "isis_authentication_failed");
    assert_contains(&alarms[0].detail, &["hello", "0000.0000.0009", "another secret"]);
    assert!(west.show::<Neighbor>()?.is_empty());
    assert!(!frr.show("neighbor")?.contains("eth0"));

    fs::write(&file, "")?;
    reload_with(west, |_| {})?.assert_failure(2, &["is empty", "runs as before"]);
    fs::write(&file, "sesame\n")?;
    assert_contains(&reload_with(west, |_| {})?.success(), &["isis.authentication.keys"]);
    wait_for_agreement(&lab, &frr, &["frr.00-00", "west.00-00"])
}

#[test]
fn pseudonodes_and_their_purges_are_signed_both_ways() -> Result<()> {
    let (_file, isis) = key_file("sesame")?;
    let lab = Lab::start(FANWIRE, &beside_frr(1500, "link-type: broadcast, priority: 1", &isis))?;
    let on_a_lan = Settings { on_interfaces: "isis password md5 sesame", ..SIGNED };
    let (west, frr) = (lab.gateway("west"), Frr::start(&lab, "frr", on_a_lan)?);
    wait_for_agreement(&lab, &frr, &["frr.00-00", "frr.", "west.00-00"])?;
    let refused = west.drops(DropReason::IsisAuthentication)?;
    reload_with(west, |file| file["ports"][0]["priority"] = 100.into())?.success();
    wait_for_agreement(&lab, &frr, &["frr.00-00", "west.00-00", "west.01-00"])?;
    assert_eq!(west.drops(DropReason::IsisAuthentication)?, refused);
    Ok(())
}
