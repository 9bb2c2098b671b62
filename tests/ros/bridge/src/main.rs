//! `test-bridge ENDPOINT CONFIG`: a router that listens on the endpoint, with the bridge in it.

use zenoh::internal::runtime::RuntimeBuilder;

#[tokio::main]
async fn main() -> zenoh::Result<()> {
    let [_, endpoint, bridge] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("give an endpoint, and the bridge's config as JSON".into());
    };
    let config = serde_json::json!({
        "mode": "router",
        "listen": {"endpoints": [endpoint]},
        "scouting": {"multicast": {"enabled": false}},
        "timestamping": {"enabled": true},
    });
    let config = zenoh::Config::from_json5(&config.to_string())?;
    let mut runtime = RuntimeBuilder::new(config).build().await?;
    runtime.start().await?;
    zenoh_plugin_ros2dds::run(runtime.into(), serde_json::from_str(bridge)?).await;
    Ok(())
}
