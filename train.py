from action_mlp.training import main

if __name__ == "__main__":
    main()
