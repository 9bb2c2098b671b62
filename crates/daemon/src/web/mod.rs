//! The page: a front on the [`Service`] for a browser, served from the daemon's own binary.
//!
//! A live socket carries the senses one way and the stick the other. All else is a request under
//! `/api/`. The browser's code is in the crate's `page/` folder.

mod api;
mod assets;
mod connections;
mod edit;
mod feed;
mod guard;
mod link;
mod live;
mod playground;
mod rate;
mod settings;
mod skills;
mod upload;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::routing::get;
use axum::{Router, middleware};
use evaps_core::error::{Error, Result};
use evaps_robot::bus::Session;
use tokio::sync::Semaphore;

use self::feed::Feed;
use self::guard::Guard;
pub use self::link::invitation;
use self::playground::Playground;
pub use self::settings::Settings;
use crate::http::Server;
use crate::service::Service;

const MAX_VIEWERS: usize = 16;

/// What the page's handlers share.
struct Front {
    service: Arc<Service>,
    settings: Settings,
    playground: Option<Playground>,
    feed: Feed,
    viewers: Arc<Semaphore>,
    /// Replays and uploads take turns, so that viewers cannot take the robot's other cores.
    heavy_work: Arc<Semaphore>,
    /// Held while a bag arrives.
    upload: tokio::sync::Mutex<()>,
    /// How often Stop has been pressed, on any page.
    stops: AtomicU64,
}

impl Front {
    fn stop(&self) {
        self.stops.fetch_add(1, Ordering::Relaxed);
        self.service.stop();
        self.playground.iter().for_each(Playground::halt);
    }

    /// Runs `work` off the thread that serves the stick.
    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let front = self.clone();
        tokio::task::spawn_blocking(move || work(&front)).await.map_err(Error::internal)?
    }

    async fn heavy<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // The work keeps its turn even if its client has left.
        let turn = self.heavy_work.clone().acquire_owned().await.map_err(Error::internal)?;
        self.blocking(move |front| (work(front), turn).0).await
    }
}

/// Serves the page until the result is dropped, if the config asks for one.
pub(crate) fn start(service: Arc<Service>, session: &Session) -> Result<Option<Server>> {
    let config = service.config();
    let settings = config.web.clone();
    let Some(listen) = settings.listen else { return Ok(None) };
    let secret = settings.needs_secret().then(|| link::secret(&config.state_dir)).transpose()?;
    let tls = connections::tls(&settings)?;
    let front = Arc::new(Front {
        playground: settings.playground.as_ref().map(|key| Playground::new(session, key)),
        service,
        settings,
        feed: Feed::default(),
        viewers: Arc::new(Semaphore::new(MAX_VIEWERS)),
        heavy_work: Arc::new(Semaphore::new(1)),
        upload: tokio::sync::Mutex::default(),
        stops: AtomicU64::new(0),
    });
    let server = Server::start("evaps-web", listen, "web.listen", move |listener| async move {
        let port = listener.local_addr().unwrap_or(listen).port();
        let guard = Guard::new(front.settings.hosts.clone(), secret, port, tls.is_some());
        feed::start(&front);
        let router = Router::new()
            .route("/live", get(live::upgrade))
            .nest("/api", api::routes())
            .fallback(get(assets::asset))
            .layer(middleware::from_fn_with_state(Arc::new(guard), guard::guard))
            .with_state(front);
        connections::serve(listener, tls, router).await;
    })?;
    let address = link::addresses(&config.web, server.address()).into_iter().next();
    // The secret stays out of the log, which more people can read.
    let hint = if config.web.needs_secret() { "; `evaps page` prints its secret link" } else { "" };
    tracing::info!("the page is at {}{hint}", address.unwrap_or_else(|| listen.to_string()));
    Ok(Some(server))
}
