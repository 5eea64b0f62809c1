format: 1
sensors:
  robot_1/rope_angle:
    curve: []
    zero: 512.0
  robot_1/rope_force:
    curve:
    - [44.0, 0.0]
    - [469.0, 1.125]
    - [636.0, 2.25]
    - [726.0, 3.375]
    - [782.0, 4.5]
    - [820.0, 5.625]
    zero: null
  robot_2/rope_angle:
    curve: []
    zero: 512.0
  robot_2/rope_force:
    curve:
    - [44.0, 0.0]
    - [469.0, 1.125]
    - [636.0, 2.25]
    - [726.0, 3.375]
    - [782.0, 4.5]
    - [820.0, 5.625]
    zero: null
  robot_3/rope_angle:
    curve: []
    zero: 512.0
  robot_3/rope_force:
    curve:
    - [44.0, 0.0]
    - [469.0, 1.125]
    - [636.0, 2.25]
    - [726.0, 3.375]
    - [782.0, 4.5]
    - [820.0, 5.625]
    zero: null
  robot_4/rope_angle:
    curve: []
    zero: 512.0
  robot_4/rope_force:
    curve:
    - [44.0, 0.0]
    - [469.0, 1.125]
    - [636.0, 2.25]
    - [726.0, 3.375]
    - [782.0, 4.5]
    - [820.0, 5.625]
    zero: null
