//! A controller file.

use std::net::Ipv4Addr;

use super::node::{Node, Result};
use super::{address, unsupported};
use crate::model::{Controller, Store, Tls};

const KEYS: &[&str] = &["version", "kind", "listen", "metrics", "store", "admin-token-file", "tls"];
const DEFAULT_PORT: u16 = 7400;
const DEFAULT_DATABASE: &str = "/var/lib/fanwire/controller.db";
const DEFAULT_ADMIN_TOKEN_FILE: &str = "/etc/fanwire/admin.token";

pub(super) fn file(node: &Node) -> Result<Controller> {
    let keys = node.section("controller", KEYS)?;
    let listen = keys.or("listen", (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into(), |node| {
        address::with_port(node, DEFAULT_PORT)
    })?;
    let tls = keys.optional("tls", tls)?;
    if tls.is_none() && !listen.ip().is_loopback() {
        return Err(keys.path.key("listen").problem(
            "off loopback, tokens would cross the network in the clear",
            "add `tls: {certificate-file: PATH, key-file: PATH}`, or allow it with `tls: none`",
        ));
    }
    let default_token_file = DEFAULT_ADMIN_TOKEN_FILE.into();
    Ok(Controller {
        listen,
        metrics: keys.optional("metrics", |node| address::with_port(node, 9470))?,
        store: keys.or("store", Store::Sqlite(DEFAULT_DATABASE.into()), store)?,
        admin_token_file: keys.or("admin-token-file", default_token_file, Node::file_path)?,
        tls: tls.flatten(),
    })
}

fn store(node: &Node) -> Result<Store> {
    match node.text("sqlite:PATH")?.split_once(':') {
        Some(("sqlite", path)) if !path.trim().is_empty() => {
            node.path_from(path.trim()).map(Store::Sqlite)
        }
        Some(("etcd", _)) => unsupported::refuse(node, "etcd", "write sqlite:PATH"),
        _ => {
            node.fail("not a store", format!("write sqlite:PATH, as in sqlite:{DEFAULT_DATABASE}"))
        }
    }
}

fn tls(node: &Node) -> Result<Option<Tls>> {
    if !node.is_section() {
        let remedy = "write {certificate-file: PATH, key-file: PATH}, or none";
        return node
            .word(&[("none", ())])
            .map(|()| None)
            .or_else(|_| node.fail("neither a certificate with its key, nor `none`", remedy));
    }
    let keys = node.section("tls", &["certificate-file", "key-file"])?;
    Ok(Some(Tls {
        certificate_file: keys
            .required("certificate-file", "/etc/fanwire/cert.pem")?
            .file_path()?,
        key_file: keys.required("key-file", "/etc/fanwire/key.pem")?.file_path()?,
    }))
}
