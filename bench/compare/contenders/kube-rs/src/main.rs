//! The benchmark's controller on kube-rs.

mod reconcile;
mod widget;

use std::sync::{Arc, atomic::Ordering};

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client,
    runtime::{Config, Controller, Predicate, WatchStreamExt, predicates, reflector, watcher},
};
use tokio::signal::unix::{SignalKind, signal};

use reconcile::{Context, error_policy, reconcile};
use widget::Widget;

#[tokio::main]
async fn main() -> Result<(), kube::Error> {
    let client = Client::try_default().await?;

    // The finalizer helper waits for the event of its own patch, so that one must pass.
    let news = predicates::generation.combine(predicates::finalizers);
    let (widgets, writer) = reflector::store();
    let widget_changes = watcher(Api::<Widget>::all(client.clone()), Default::default())
        .default_backoff()
        .modify(|widget| widget.metadata.managed_fields = None)
        .reflect(writer)
        .applied_objects()
        .predicate_filter(news, Default::default());

    let (children, writer) = reflector::store();
    let child_changes = watcher(Api::<ConfigMap>::all(client.clone()), Default::default())
        .default_backoff()
        .modify(|child| child.metadata.managed_fields = None)
        .reflect(writer)
        .touched_objects();

    let context = Arc::new(Context {
        client,
        children,
        reconciles: Default::default(),
    });
    tokio::spawn(report_reconciles(context.clone()));
    Controller::for_stream(widget_changes, widgets)
        .owns_stream(child_changes)
        .with_config(Config::default().concurrency(16))
        .shutdown_on_signal()
        .run(reconcile, error_policy, context)
        .for_each(async |result| {
            if let Err(error) = result {
                eprintln!("{error:?}");
            }
        })
        .await;
    Ok(())
}

/// The driver asks for the count with SIGUSR2.
async fn report_reconciles(context: Arc<Context>) -> std::io::Result<()> {
    let mut asked = signal(SignalKind::user_defined2())?;
    while asked.recv().await.is_some() {
        let count = context.reconciles.load(Ordering::Relaxed);
        std::fs::write("reconciles", count.to_string())?;
    }
    Ok(())
}
