//! Generates bindings to the DPDK that pkg-config finds, with real functions for its inline ones.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

/// Narrow on purpose: DPDK's packed and aligned protocol headers have no Rust equivalent.
const FUNCTIONS: &[&str] = &[
    "fanwire_.*",
    "rte_dev_probe",
    "rte_eal_init",
    "rte_eth_add_[rt]x_callback",
    "rte_eth_allmulticast_enable",
    "rte_eth_dev_(adjust_nb_rx_tx_desc|close|configure|info_get|start|stop)",
    "rte_eth_dev_get_(mtu|port_by_name)",
    "rte_eth_macaddr_get",
    "rte_eth_promiscuous_(disable|enable|get)",
    "rte_eth_[rt]x_(burst|queue_setup)",
    "rte_eth_stats_get",
    "rte_eth_xstats_get(_names)?",
    "rte_log_cur_msg_loglevel",
    "rte_mbuf_best_mempool_ops",
    "rte_mempool_(create_empty|get_bulk|in_use_count|obj_iter|put_bulk|populate_default|set_ops_byname)",
    "rte_openlog_stream",
    "rte_pktmbuf_(alloc_bulk|data_room_size|free|free_bulk|init|pool_init)",
    "rte_thread_(register|unregister)",
];

fn main() -> Result<(), Box<dyn Error>> {
    pkg_config::Config::new().atleast_version("22.11").probe("libdpdk").map_err(|error| {
        format!(
            "DPDK 22.11 or later is needed: install libdpdk-dev, or build without gateways by \
             --no-default-features. {error}"
        )
    })?;
    // The pkg-config crate drops `-include` and `-march`, without which the headers do not compile.
    let cflags = Command::new("pkg-config").args(["--cflags", "libdpdk"]).output()?.stdout;
    let cflags = String::from_utf8(cflags)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);

    bindgen::builder()
        .header("wrapper.h")
        .clang_args(cflags.split_whitespace())
        .allowlist_function(FUNCTIONS.join("|"))
        .allowlist_type("rte_pktmbuf_pool_private")
        .allowlist_var("FANWIRE_.*|RTE_PKTMBUF_HEADROOM|RTE_VER_(YEAR|MONTH)|RTE_LOG_ERR")
        .opaque_type("rte_mbuf|rte_mempool|_IO_FILE")
        .derive_default(true)
        .generate_comments(false)
        .prepend_enum_name(false)
        .wrap_static_fns(true)
        .wrap_static_fns_path(out.join("inline"))
        .parse_callbacks(Box::new(bindgen::CargoCallbacks::new()))
        .generate()?
        .write_to_file(out.join("bindings.rs"))?;

    let mut inline = cc::Build::new();
    for flag in cflags.split_whitespace() {
        inline.flag(flag);
    }
    inline.file(out.join("inline.c")).include(".").opt_level(3).warnings(false);
    inline.try_compile("dpdk_inline")?;
    Ok(())
}
