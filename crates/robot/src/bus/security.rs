//! zenoh's TLS, passwords and access control, as our config states them.

use std::path::{Path, PathBuf};

use evaps_core::error::{Error, Result};
use evaps_host::files;
use serde::Deserialize;
use serde_json::{Value, json};
use zenoh::key_expr::KeyExpr;

use super::ZenohSettings;

/// `[zenoh.tls]`, for `tls/` endpoints. All files are PEM.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    /// The authority that signed the other side's certificate.
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// Whether the connecting side shows a certificate too.
    pub mutual: bool,
}

/// `[zenoh.auth]`. Passwords stay in files of their own, so the config can be shown to anyone.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    pub user: Option<String>,
    pub password_file: Option<PathBuf>,
    /// Lines of `user:password`: who may connect to us.
    pub users_file: Option<PathBuf>,
}

/// One `[[zenoh.permit]]`: who may use which keys.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Permit {
    #[serde(default)]
    pub users: Vec<String>,
    /// Common names of TLS certificates.
    #[serde(default)]
    pub certificates: Vec<String>,
    pub keys: Vec<String>,
}

const MESSAGES: [&str; 9] = [
    "put",
    "delete",
    "declare_subscriber",
    "query",
    "reply",
    "declare_queryable",
    "liveliness_token",
    "liveliness_query",
    "declare_liveliness_subscriber",
];

impl Tls {
    pub(super) fn anchor(&mut self, folder: &Path) {
        anchor([&mut self.ca, &mut self.certificate, &mut self.key], folder);
    }

    fn config(&self, listens: bool) -> Result<Value> {
        for (name, path) in
            [("ca", &self.ca), ("certificate", &self.certificate), ("key", &self.key)]
        {
            let Some(path) = path else { continue };
            if !files::read_text(path).map_err(|error| error.at(name))?.contains("-----BEGIN") {
                return Err(Error::bad_input(format!(
                    "{name}: {} is not a PEM file",
                    path.display()
                )));
            }
        }
        if (listens || self.mutual) && (self.certificate.is_none() || self.key.is_none()) {
            return Err(Error::bad_input(
                "give `certificate` and `key` to listen, or with `mutual`",
            ));
        }
        if self.mutual && self.ca.is_none() {
            return Err(Error::bad_input(
                "give `ca` with `mutual`, to check the other side against",
            ));
        }
        Ok(json!({
            "root_ca_certificate": self.ca,
            "listen_certificate": self.certificate,
            "listen_private_key": self.key,
            "connect_certificate": self.certificate,
            "connect_private_key": self.key,
            "enable_mtls": self.mutual,
        }))
    }
}

impl Auth {
    pub(super) fn anchor(&mut self, folder: &Path) {
        anchor([&mut self.password_file, &mut self.users_file], folder);
    }

    fn config(&self, listens: bool) -> Result<Value> {
        if self.user.is_some() != self.password_file.is_some() {
            return Err(Error::bad_input("give `user` and `password_file` together"));
        }
        let password = self.password_file.as_deref().map(files::read_text).transpose()?;
        let password = password.as_deref().map(str::trim);
        if password.is_some_and(str::is_empty) {
            return Err(Error::bad_input("password_file: it is empty; put the password in it"));
        }
        match &self.users_file {
            Some(path) => {
                check_users(&files::read_bytes(path)?).map_err(|error| error.at(path.display()))?
            }
            None if listens => {
                return Err(Error::bad_input(
                    "give `users_file` to say who may connect, or set `listen = []`",
                ));
            }
            None => {}
        }
        Ok(json!({"user": self.user, "password": password, "dictionary_file": self.users_file}))
    }
}

/// zenoh reads this file itself, and would take a byte order mark for a part of the first name.
fn check_users(bytes: &[u8]) -> Result<()> {
    let text = std::str::from_utf8(bytes).ok().filter(|text| !text.starts_with('\u{feff}'));
    let text = text.ok_or_else(|| Error::bad_input("save it as UTF-8 with no byte order mark"))?;
    if text.trim().is_empty() {
        return Err(Error::bad_input("it is empty; give a line of `user:password` for each user"));
    }
    let is_entry = |line: &str| {
        line.split_once(':')
            .is_some_and(|(user, password)| !user.is_empty() && !password.is_empty())
    };
    match text.lines().map(str::trim).position(|line| !line.is_empty() && !is_entry(line)) {
        Some(index) => Err(Error::bad_input(format!("line {} is not `user:password`", index + 1))),
        None => Ok(()),
    }
}

/// Resolves each relative path against `folder`.
fn anchor<const N: usize>(paths: [&mut Option<PathBuf>; N], folder: &Path) {
    for path in paths.into_iter().flatten() {
        *path = folder.join(&path);
    }
}

/// Adds what `settings` say of security to zenoh's `config`.
pub(super) fn configure(settings: &ZenohSettings, config: &mut Value) -> Result<()> {
    let listen = settings.listen_endpoints();
    let listens_on_tls = listen.iter().any(|endpoint| endpoint.trim().starts_with("tls/"));
    if settings.tls.is_some() || listens_on_tls {
        let tls = settings.tls.clone().unwrap_or_default().config(listens_on_tls);
        config["transport"]["link"]["tls"] = tls.map_err(|error| error.at("zenoh.tls"))?;
    }
    if let Some(auth) = &settings.auth {
        let auth = auth.config(!listen.is_empty()).map_err(|error| error.at("zenoh.auth"))?;
        config["transport"]["auth"]["usrpwd"] = auth;
    }
    if !settings.permit.is_empty() {
        config["access_control"] =
            access_control(&settings.permit).map_err(|error| error.at("zenoh.permit"))?;
    }
    Ok(())
}

fn access_control(permits: &[Permit]) -> Result<Value> {
    let (mut rules, mut subjects, mut policies) = (Vec::new(), Vec::new(), Vec::new());
    for (index, permit) in permits.iter().enumerate() {
        if permit.keys.is_empty() {
            return Err(Error::bad_input("`keys` is empty; name some, such as \"evaps/r1/**\""));
        }
        if let Some(key) = permit.keys.iter().find(|key| KeyExpr::new(key.as_str()).is_err()) {
            return Err(Error::bad_input(format!(
                "{key:?} is not a key expression, such as \"evaps/r1/**\""
            )));
        }
        let id = format!("permit{index}");
        let mut subject = json!({"id": id});
        for (field, names) in
            [("usernames", &permit.users), ("cert_common_names", &permit.certificates)]
        {
            if !names.is_empty() {
                subject[field] = json!(names);
            }
        }
        subjects.push(subject);
        rules.push(json!({
            "id": id, "permission": "allow", "flows": ["ingress", "egress"],
            "messages": MESSAGES, "key_exprs": permit.keys,
        }));
        policies.push(json!({"rules": [id], "subjects": [id]}));
    }
    Ok(json!({
        "enabled": true, "default_permission": "deny",
        "rules": rules, "subjects": subjects, "policies": policies,
    }))
}
