//! The credentials of a kubeconfig's user, kept current.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;

use super::error::CredentialError;
use super::issued::Issued;
use super::user::{FILE_LIFETIME, User};
use crate::sync::lock;

/// The wait after a renewal that did not help, so that a refused user does not run a plugin for
/// each request.
const RENEWAL_PAUSE: Duration = Duration::from_secs(1);

/// Shared, since every request that waited for a renewal gets its result.
type Renewal = Result<Arc<Issued>, Arc<CredentialError>>;

pub(crate) struct Credentials {
    user: User,
    exec_timeout: Duration,
    issued: Mutex<Option<Arc<Issued>>>,
    /// Held while renewing.
    setback: Arc<tokio::sync::Mutex<Option<Setback>>>,
}

/// A renewal that failed, or that gave the same credentials again.
struct Setback {
    when: Instant,
    result: Renewal,
}

impl Credentials {
    pub(crate) fn new(user: User, exec_timeout: Duration) -> Result<Arc<Self>, CredentialError> {
        let issued = match user.plugin_in_use() {
            Some(plugin) => {
                plugin.check()?;
                None
            }
            None => Some(Arc::new(user.read()?)),
        };
        Ok(Arc::new(Self {
            user,
            exec_timeout,
            issued: Mutex::new(issued),
            setback: Arc::default(),
        }))
    }

    pub(crate) async fn current(self: &Arc<Self>) -> Renewal {
        let issued = lock(&self.issued).clone();
        match issued {
            Some(issued) if issued.is_valid() => Ok(issued),
            old => self.replace(old).await,
        }
    }

    /// After a 401. Says whether there is now something else to try.
    pub(crate) async fn renew(self: &Arc<Self>, refused: &Arc<Issued>) -> bool {
        let renewal = self.replace(Some(Arc::clone(refused))).await;
        renewal.is_ok_and(|new| !new.is_like(refused))
    }

    pub(crate) fn sign(&self, issued: &Issued, headers: &mut HeaderMap) {
        if let Some(authorization) = &issued.authorization {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        // kubectl's flags each replace one setting of the kubeconfig, so `--as` keeps `as-groups`.
        for name in self.user.impersonation.keys() {
            if !headers.contains_key(name) {
                for value in self.user.impersonation.get_all(name) {
                    headers.append(name, value.clone());
                }
            }
        }
    }

    async fn replace(self: &Arc<Self>, old: Option<Arc<Issued>>) -> Renewal {
        let mut setback = Arc::clone(&self.setback).lock_owned().await;
        if let Some(newer) = self.issued_since(old.as_ref()) {
            return Ok(newer);
        }
        if let Some(setback) = &*setback
            && self.user.plugin_in_use().is_some()
            && setback.when.elapsed() < RENEWAL_PAUSE
        {
            return setback.result.clone();
        }
        // In a task, so that a plugin finishes even if the request that started it does not wait.
        let this = Arc::clone(self);
        let renewal = tokio::spawn(async move {
            let result = this
                .issue(old.as_deref())
                .await
                .map(Arc::new)
                .map_err(Arc::new);
            let mut helped = false;
            if let Ok(new) = &result {
                *lock(&this.issued) = Some(Arc::clone(new));
                helped = old.is_none_or(|old| !old.is_like(new));
            }
            *setback = (!helped).then(|| Setback {
                when: Instant::now(),
                result: result.clone(),
            });
            result
        });
        renewal.await.map_err(CredentialError::from)?
    }

    /// The credentials that another request has got in place of `old`.
    fn issued_since(&self, old: Option<&Arc<Issued>>) -> Option<Arc<Issued>> {
        let current = lock(&self.issued).clone()?;
        let is_old = old.is_some_and(|old| Arc::ptr_eq(old, &current));
        (!is_old).then_some(current)
    }

    async fn issue(&self, old: Option<&Issued>) -> Result<Issued, CredentialError> {
        if let Some(plugin) = self.user.plugin_in_use() {
            return plugin.run(self.exec_timeout).await;
        }
        match (self.user.read(), old) {
            (Err(cause), Some(old)) => {
                tracing::warn!(%cause, "keeping the last good credentials");
                Ok(Issued {
                    expires: Some(SystemTime::now() + FILE_LIFETIME),
                    ..old.clone()
                })
            }
            (result, _) => result,
        }
    }
}
