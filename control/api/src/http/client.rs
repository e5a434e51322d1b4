//! The client's side of the controller's API.

use std::fmt::Display;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::Agent;
use ureq::http::{self, HeaderValue, Method, StatusCode, Uri, header};
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use super::{
    ApplyOptions, AuditEntry, ControllerError, Kind, MAX_PAGE, Map, NewToken, Outcome, POLL_TIME,
    Page, RequestStatus, Role, Token, is_token, tls_provider,
};
use crate::explain::{Answers, ControllerQuery, Explanation, Questions};
use crate::state::{DesiredState, SyncRequest};

const CONNECT_TIME: Duration = Duration::from_secs(3);
const ANSWER_TIME: Duration = POLL_TIME.saturating_mul(2);
const CALL_TIME: Duration = Duration::from_secs(180);
const MAX_ANSWER_BYTES: u64 = 512 << 20;

type Result<T> = std::result::Result<T, ControllerError>;

/// Its calls block. Clones share their connections.
#[derive(Clone, Debug)]
pub struct ControllerClient {
    agent: Agent,
    url: String,
    authorization: HeaderValue,
}

impl ControllerClient {
    /// With no `ca_file`, an `https` controller is checked against the system's roots.
    pub fn new(url: &str, token: &str, ca_file: Option<&Path>) -> Result<Self> {
        let host = host_of(url).ok_or_else(|| {
            let form = "http://HOST:PORT or https://HOST:PORT";
            ControllerError::Setup(format!("a controller's address has the form {form}"))
        })?;
        let mut authorization = HeaderValue::try_from(format!("Bearer {token}"))
            .ok()
            .filter(|_| is_token(token))
            .ok_or_else(|| ControllerError::Setup("a token is one word of ASCII".to_owned()))?;
        authorization.set_sensitive(true);
        let roots = ca_file.map_or(Ok(RootCerts::PlatformVerifier), read_roots)?;
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(tls_provider());
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIME))
            .timeout_recv_response(Some(ANSWER_TIME))
            .timeout_global(Some(CALL_TIME))
            .tls_config(tls.root_certs(roots).build());
        if host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback()) {
            config = config.proxy(None);
        }
        let url = url.trim_end_matches('/').to_owned();
        Ok(Self { agent: config.build().into(), url, authorization })
    }

    /// Reports a gateway's revision, and waits up to [`POLL_TIME`] for a state that it has not seen.
    pub fn sync(&self, gateway: &str, request: &SyncRequest) -> Result<Option<DesiredState>> {
        let path = format!("{}/sync", path_of(Kind::Gateway, gateway));
        let answer = self.exchange(Method::POST, &path, Some(request))?;
        (answer.status() != StatusCode::NO_CONTENT).then(|| self.read(answer)).transpose()
    }

    /// Gives a gateway's answers, and waits up to [`POLL_TIME`] for more questions.
    pub fn questions(&self, gateway: &str, answers: &Answers) -> Result<Questions> {
        let path = format!("{}/questions", path_of(Kind::Gateway, gateway));
        let answer = self.exchange(Method::POST, &path, Some(answers))?;
        match answer.status() {
            StatusCode::NO_CONTENT => Ok(Questions::default()),
            _ => self.read(answer),
        }
    }

    /// Follows a flow across the gateways. The type is [`Explanation`], or else any JSON.
    pub fn explain_as<T: DeserializeOwned>(&self, query: &ControllerQuery) -> Result<T> {
        let (source, group) = (query.source.to_string(), query.group.to_string());
        let query = [
            ("source", Some(&*source)),
            ("group", Some(&*group)),
            ("vpc", query.vpc.as_deref()),
            ("receiver", query.receiver.as_deref()),
        ];
        self.fetch(Method::GET, &with_query("explain", &query))
    }

    pub fn explain(&self, query: &ControllerQuery) -> Result<Explanation> {
        self.explain_as(query)
    }

    /// What the live map draws. `after` is the `next` of the page before.
    pub fn map(&self, after: Option<&str>) -> Result<Map> {
        self.fetch(Method::GET, &with_query("map", &[("after", after)]))
    }

    /// A gateway's desired state, with no wait and no confirmation.
    pub fn state(&self, gateway: &str) -> Result<DesiredState> {
        self.fetch(Method::GET, &format!("{}/state", path_of(Kind::Gateway, gateway)))
    }

    /// Brings the controller's network in line with this one, all or nothing.
    pub fn apply(&self, network: &impl Serialize, options: ApplyOptions) -> Result<Outcome> {
        let path = format!("apply?dry-run={}&prune={}", options.dry_run, options.prune);
        self.send(Method::POST, &path, network)
    }

    /// Every gateway, region or VPC that the token may see.
    pub fn list(&self, kind: Kind) -> Result<Vec<Value>> {
        self.all_pages(&format!("{}s", kind.name()), None)
    }

    /// A gateway, region or VPC.
    pub fn get(&self, kind: Kind, name: &str) -> Result<Value> {
        self.fetch(Method::GET, &path_of(kind, name))
    }

    /// Creates or replaces a gateway, region, VPC or request.
    pub fn put(&self, kind: Kind, name: &str, object: &impl Serialize) -> Result<Outcome> {
        self.send(Method::PUT, &path_of(kind, name), object)
    }

    /// Deletes a gateway, region or VPC, or revokes a token. It is no error if there is none.
    pub fn delete(&self, kind: Kind, name: &str) -> Result<Outcome> {
        self.fetch(Method::DELETE, &path_of(kind, name))
    }

    /// As [`Self::put`], but refuses to replace a request that differs.
    pub fn add_request(&self, name: &str, request: &impl Serialize) -> Result<Outcome> {
        self.send(Method::PUT, &format!("{}?replace=false", path_of(Kind::Request, name)), request)
    }

    pub fn requests(&self, tenant: Option<&str>) -> Result<Vec<RequestStatus>> {
        self.all_pages("requests", tenant)
    }

    pub fn request(&self, name: &str, tenant: Option<&str>) -> Result<RequestStatus> {
        self.fetch(Method::GET, &with_query(&path_of(Kind::Request, name), &[("tenant", tenant)]))
    }

    pub fn delete_request(&self, name: &str, tenant: Option<&str>) -> Result<Outcome> {
        let path = with_query(&path_of(Kind::Request, name), &[("tenant", tenant)]);
        self.fetch(Method::DELETE, &path)
    }

    pub fn create_token(&self, role: &Role) -> Result<NewToken> {
        self.send(Method::POST, "tokens", role)
    }

    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.all_pages("tokens", None)
    }

    /// The audit log, oldest first.
    pub fn audit(&self) -> Result<Vec<AuditEntry>> {
        self.all_pages("audit", None)
    }

    fn all_pages<T: DeserializeOwned>(&self, path: &str, tenant: Option<&str>) -> Result<Vec<T>> {
        let (mut items, mut after, limit) = (Vec::new(), None, MAX_PAGE.to_string());
        loop {
            let query = [("limit", Some(&*limit)), ("after", after.as_deref()), ("tenant", tenant)];
            let page: Page<T> = self.fetch(Method::GET, &with_query(path, &query))?;
            items.extend(page.items);
            after = page.next;
            if after.is_none() {
                return Ok(items);
            }
        }
    }

    fn fetch<T: DeserializeOwned>(&self, method: Method, path: &str) -> Result<T> {
        self.read(self.exchange(method, path, None::<&()>)?)
    }

    fn send<T>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T>
    where
        T: DeserializeOwned,
    {
        self.read(self.exchange(method, path, Some(body))?)
    }

    fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Option<&impl Serialize>,
    ) -> Result<http::Response<ureq::Body>> {
        /// A longer body waits for the controller's consent, lest a refusal be lost in a reset.
        const SENT_UNASKED: usize = 32 << 10;
        let unsendable = |cause: String| ControllerError::Setup(format!("cannot send: {cause}"));
        let body = body.map_or(Ok(Vec::new()), serde_json::to_vec);
        let body = body.map_err(|error| unsendable(error.to_string()))?;
        let mut request = http::Request::builder()
            .method(method)
            .uri(format!("{}/v1/{path}", self.url))
            .header(header::AUTHORIZATION, &self.authorization)
            .header(header::CONTENT_TYPE, "application/json");
        if body.len() > SENT_UNASKED {
            request = request.header(header::EXPECT, "100-continue");
        }
        let sent = if body.is_empty() {
            request.body(()).map(|request| self.agent.run(request))
        } else {
            request.body(body).map(|request| self.agent.run(request))
        };
        let answer = sent.map_err(|error| unsendable(error.to_string()))?.map_err(|error| {
            let cause = error.into_io().to_string();
            ControllerError::Unreachable { url: self.url.clone(), cause }
        })?;
        if answer.status().is_success() {
            return Ok(answer);
        }
        let status = answer.status().as_u16();
        Err(ControllerError::Refused { status, refusal: self.read(answer)? })
    }

    fn read<T: DeserializeOwned>(&self, answer: http::Response<ureq::Body>) -> Result<T> {
        let status = answer.status();
        let bad = |error: &dyn Display| ControllerError::BadAnswer {
            url: self.url.clone(),
            cause: format!("status {status}, then {error}"),
        };
        let body = answer.into_body().into_with_config().limit(MAX_ANSWER_BYTES).read_to_vec();
        serde_json::from_slice(&body.map_err(|error| bad(&error))?).map_err(|error| bad(&error))
    }
}

fn host_of(url: &str) -> Option<String> {
    let uri = Uri::try_from(url).ok()?;
    // A password in the address would show in messages.
    let authority = uri.authority().filter(|it| !it.as_str().contains('@'))?;
    (matches!(uri.scheme_str()?, "http" | "https") && uri.query().is_none())
        .then(|| authority.host().trim_matches(['[', ']']).to_owned())
}

fn read_roots(path: &Path) -> Result<RootCerts> {
    let bad = |fault: String| {
        ControllerError::Setup(format!("cannot use the CA file {}: {fault}", path.display()))
    };
    let pem = std::fs::read(path).map_err(|error| bad(error.to_string()))?;
    let mut roots = Vec::new();
    for item in ureq::tls::parse_pem(&pem) {
        if let PemItem::Certificate(root) = item.map_err(|error| bad(error.to_string()))? {
            roots.push(root);
        }
    }
    if roots.is_empty() {
        return Err(bad("it holds no certificate in PEM form".to_owned()));
    }
    Ok(RootCerts::new_with_certs(&roots))
}

fn path_of(kind: Kind, name: &str) -> String {
    format!("{}s/{}", kind.name(), utf8_percent_encode(name, NON_ALPHANUMERIC))
}

fn with_query(path: &str, query: &[(&str, Option<&str>)]) -> String {
    let pairs = query.iter().filter_map(|&(key, value)| {
        Some(format!("{key}={}", utf8_percent_encode(value?, NON_ALPHANUMERIC)))
    });
    format!("{path}?{}", Vec::from_iter(pairs).join("&"))
}
