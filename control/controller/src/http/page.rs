//! The live map's files. They hold nothing of the network, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Nothing from elsewhere, no inline script, and no string that becomes markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 7] = [
    ("/map", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/map/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
    ("/map/main.js", SCRIPT, include_str!("../../page/main.js")),
    ("/map/common.js", SCRIPT, include_str!("../../page/common.js")),
    ("/map/diagram.js", SCRIPT, include_str!("../../page/diagram.js")),
    ("/map/layout.js", SCRIPT, include_str!("../../page/layout.js")),
    ("/map/requests.js", SCRIPT, include_str!("../../page/requests.js")),
];

pub fn router() -> Router {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(move || async move { (headers, text) }))
    })
}
