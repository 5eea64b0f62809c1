"""The camera model, intrinsic and extrinsic calibration, and printable calibration targets."""
