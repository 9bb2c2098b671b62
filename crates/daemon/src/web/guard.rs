//! Who may ask: the host name, the asking page's origin, the secret and the rate.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use super::rate::Rate;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'";
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, a browser would send the page's own requests with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];
const COOKIE_SECONDS: u32 = 90 * 24 * 60 * 60;

type Refusal = (StatusCode, &'static str);

pub(super) struct Guard {
    hosts: Vec<String>,
    secret: Option<String>,
    /// Browsers share a host's cookies among its ports, so each port's has its own name.
    cookie: String,
    is_tls: bool,
    /// Only those who were let in draw on it, so strangers cannot use it up.
    rate: Mutex<Rate>,
}

impl Guard {
    pub fn new(hosts: Vec<String>, secret: Option<String>, port: u16, is_tls: bool) -> Self {
        let rate = Mutex::new(Rate::per_second(100));
        Self { hosts, secret, cookie: format!("evaps-{port}"), is_tls, rate }
    }

    fn admit(&self, request: &Request) -> Result<(), Refusal> {
        let headers = request.headers();
        let host = text(headers, header::HOST).filter(|host| self.is_ours(host)).ok_or((
            StatusCode::FORBIDDEN,
            "This robot does not answer to that name. Use its address, or add the name to \
             `hosts` under [web] in its config.\n",
        ))?;
        let is_own = |origin: &HeaderValue| {
            let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            authority.is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host))
        };
        let site = text(headers, HeaderName::from_static("sec-fetch-site"));
        // Another site may link to the page, and no more.
        if !headers.get(header::ORIGIN).is_none_or(is_own)
            || matches!(site, Some("cross-site" | "same-site")) && request.uri().path() != "/"
        {
            return Err((StatusCode::FORBIDDEN, "Another site's page may not use this robot.\n"));
        }
        if self.secret.is_some() && !self.offers(request).iter().any(|it| self.is_secret(it)) {
            return Err((
                StatusCode::UNAUTHORIZED,
                "This page needs its secret link. On the robot, `evaps page` prints it.\n",
            ));
        }
        if request.uri().path() != "/api/stop" && !self.rate.lock().allows() {
            return Err((StatusCode::TOO_MANY_REQUESTS, "Too many requests; wait a moment.\n"));
        }
        Ok(())
    }

    /// Any other name may be an attacker's, which resolves to this machine.
    fn is_ours(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || name.eq_ignore_ascii_case("localhost")
                || self.hosts.iter().any(|known| known.eq_ignore_ascii_case(name))
        })
    }

    /// What the request gives as the secret: in its link, in a cookie, or as a bearer token.
    fn offers(&self, request: &Request) -> Vec<String> {
        let cookies = text(request.headers(), header::COOKIE).unwrap_or_default().split(';');
        let cookies =
            cookies.filter_map(|it| it.trim().strip_prefix(&self.cookie)?.strip_prefix('='));
        let bearer = text(request.headers(), header::AUTHORIZATION);
        let bearer = bearer.and_then(|it| it.strip_prefix("Bearer "));
        let query = Query::<HashMap<String, String>>::try_from_uri(request.uri()).ok();
        let linked = query.and_then(|mut query| query.remove("secret"));
        cookies.chain(bearer).map(str::to_owned).chain(linked).collect()
    }

    fn is_secret(&self, offer: &str) -> bool {
        self.secret.as_ref().is_some_and(|secret| secret.as_bytes().ct_eq(offer.as_bytes()).into())
    }

    fn cookie(&self) -> Option<HeaderValue> {
        let (name, secret) = (&self.cookie, self.secret.as_ref()?);
        let secure = if self.is_tls { "; Secure" } else { "" };
        format!("{name}={secret}; Max-Age={COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax{secure}")
            .parse()
            .ok()
    }
}

pub(super) async fn guard(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.admit(&request) {
        Ok(()) => {
            let cookie = guard.cookie().filter(|_| request.uri().path() == "/");
            let mut response = next.run(request).await;
            response.headers_mut().extend(cookie.map(|cookie| (header::SET_COOKIE, cookie)));
            response
        }
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
