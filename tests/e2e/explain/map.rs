//! The live map, in a browser.

use anyhow::{Context, Result};
use fanwire_lab::Lab;
use fanwire_lab::demo::CLOUD;
use serde_json::json;

use super::browser::Browser;
use super::{assert_lacks, stream_from, token_of};
use crate::region::{run, start_overlay};
use crate::support::GROUP;

const MARKUP: &str = r#"<img src=x onerror="window.hacked=1"><script>window.hacked=1</script>"#;

struct Page<'a> {
    lab: &'a Lab,
    browser: Browser,
}

impl Page<'_> {
    /// Until the elements that a selector finds have these texts.
    fn expect(&mut self, selector: &str, expected: &[&str]) -> Result<()> {
        self.wait(selector, |texts| texts == expected)
    }

    fn expect_phrase(&mut self, selector: &str, phrase: &str) -> Result<()> {
        self.wait(selector, |texts| texts.iter().any(|text| text.contains(phrase)))
    }

    fn wait(&mut self, selector: &str, is_so: impl Fn(&[String]) -> bool) -> Result<()> {
        let mut last = Ok(Vec::new());
        let waited =
            self.lab.wait_until(&format!("the page's `{selector}` is as expected"), || {
                // It fails while the page loads.
                last = self.browser.texts(selector);
                Ok(last.as_deref().is_ok_and(&is_so))
            });
        waited.with_context(|| format!("it last was {last:?}"))
    }

    fn click(&mut self, selector: &str) -> Result<()> {
        self.browser
            .evaluate(&format!("document.querySelector({}).click()", json!(selector)))
            .map(drop)
    }

    fn sign_in(&mut self, token: &str) -> Result<()> {
        self.expect("form:not([hidden]) button", &["Show the map"])?;
        self.expect(".node, .request", &[])?;
        self.browser
            .evaluate(&format!("document.querySelector('#token').value = {}", json!(token)))?;
        self.click("form button")
    }
}

#[test]
fn the_map_shows_each_viewer_its_own_paths_rates_and_faults_as_text() -> Result<()> {
    let lab = start_overlay(CLOUD.topology)?;
    let node = lab.controller().node();
    let request = |more| run(node, &format!("request add --source any --from vpc1 {more}"));
    request("prices --group 239.1.1.1 --to vpc2")?.success();
    request("quotes --group 239.1.1.2 --to vpc3")?.success();
    let (_listener, _stream) = (lab.listen("vm4", GROUP)?, stream_from(lab.host("vm1"), "")?);
    let mut page = Page { lab: &lab, browser: Browser::open(node, "http://127.0.0.1:7400/map")? };

    page.sign_in("fw_0")?;
    page.expect_phrase("#problem", "unknown or revoked")?;

    page.sign_in(&token_of(&lab, "globex")?)?;
    page.expect(".node .name", &["mgw4", "vpc4"])?;
    assert_lacks(&page.browser.texts("body")?.concat(), &["acme", "prices", "vpc1", "south"]);
    page.click("#sign-out")?;

    page.sign_in(std::fs::read_to_string(node.file("token"))?.trim())?;
    page.expect("#summary", &["7 gateways · 4 VPCs · 2 requests"])?;
    page.expect(".region text", &["north", "south", "west"])?;
    let has_rates =
        |labels: &[String]| labels.iter().filter(|it| it.ends_with("bit/s")).count() == 4;
    page.wait(".leg.flowing text", |labels| {
        has_rates(labels) && labels.contains(&"1 VTEP".into())
    })?;
    page.click(".request:last-child button")?;
    page.expect(".leg text", &["no_listeners"])?;

    request("prices --group 239.1.1.1 --to vpc2 --rate-limit 10pps --replace")?.success();
    page.expect(".leg.fault text", &["rate_limit"])?;
    page.expect_phrase(".finding.fault", "rate_limit at xgw1")?;
    let colour = "getComputedStyle(document.querySelector('.leg.fault path')).stroke";
    assert_eq!(page.browser.evaluate(colour)?, "rgb(207, 34, 46)");
    lab.gateway("mgw3").kill()?;
    page.expect(".node.unreachable .name", &["mgw3"])?;

    // The controller refuses such names, so they are put into its answers on their way in.
    page.browser.evaluate(&format!(
        "const real = fetch, markup = JSON.stringify({}).slice(1, -1);
         window.fetch = async (...call) => new Response((await (await real(...call)).text())
             .replace(/vpc1|xgw1|south|acme|prices|239.1.1.1|flow|admin/g, name => markup + name));",
        json!(MARKUP)
    ))?;
    for place in [".node.vpc title", ".gateway title", ".region title", "h2", ".finding", "#viewer"]
    {
        page.expect_phrase(place, MARKUP)?;
    }
    page.expect("body img, body script", &[])?;
    assert_eq!(page.browser.evaluate("'hacked' in window")?, false);
    let outside = "performance.getEntriesByType('resource').map(it => it.name)
        .filter(url => !url.startsWith(location.origin))";
    assert_eq!(page.browser.evaluate(outside)?, json!([]));

    lab.controller().kill()?;
    page.expect_phrase("#problem", "does not answer")
}
