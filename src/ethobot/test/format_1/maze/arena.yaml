centre: [318, 201]
arm_width: 47
open_ends: [[158, 23], [475, 378]]
closed_ends: [[540, 6], [96, 397]]
arm_width_m: 0.06        # optional: gives distances in metres for files in pixels
