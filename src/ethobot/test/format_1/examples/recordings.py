from ethobot_core.bags import Bag

for topic, log_time_ns, message in Bag("runs/my_run").messages(["/load/pose"]):
    print(message.pose.position.x)
